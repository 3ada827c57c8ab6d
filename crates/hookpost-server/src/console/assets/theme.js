// Runs before the first paint, so that a chosen theme doesn't flash.
try {
  document.documentElement.dataset.theme = localStorage.getItem("hookpost-theme") ?? "";
} catch {
  // A framed portal may have no storage. It then follows the system.
}
