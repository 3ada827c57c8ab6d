// Applies the saved theme before the first paint, so that the page doesn't flash in the other one.
try {
  document.documentElement.dataset.theme = localStorage.getItem("hookpost-theme") ?? "";
} catch {
  // Storage may be blocked for a portal in an iframe. The system's theme is then used.
}
