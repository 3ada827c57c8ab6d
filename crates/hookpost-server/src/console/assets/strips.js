// Makes navigation that scrolls sideways show its current item, and on which sides it has more.

/** @param {Element} strip */
function markEdges(strip) {
  const { scrollLeft, scrollWidth, clientWidth } = strip;
  strip.toggleAttribute("data-more-before", scrollLeft > 1);
  strip.toggleAttribute("data-more-after", scrollLeft + clientWidth < scrollWidth - 1);
}

const sizes = new ResizeObserver((entries) => {
  for (const { target: strip } of entries) {
    const [box, current] = [strip, strip.querySelector("[aria-current]")].map((element) =>
      element?.getBoundingClientRect(),
    );
    if (box && current) {
      strip.scrollLeft += current.left + current.width / 2 - (box.left + box.width / 2);
    }
    markEdges(strip);
  }
});

/** @param {Element} root */
export function watchStrips(root) {
  sizes.disconnect();
  for (const strip of root.querySelectorAll("nav.side, nav.tabs")) {
    sizes.observe(strip);
    strip.addEventListener("scroll", () => markEdges(strip), { passive: true });
  }
}
