/* A mark opens its updates. The browser follows the link, so that Back returns to the chart. */
(function (view) {
  const inNotebook = !view.matches("body > main > *");

  view.querySelectorAll(".bc-pin, .bc-to-chart").forEach((link) => {
    link.onclick = (event) => {
      const numbers = link.dataset.updates?.split(" ");
      if (numbers) {
        view.querySelectorAll(".bc-update").forEach((entry) => {
          entry.open = numbers.includes(entry.id.split("-").pop());
          if (entry.open) entry.closest(".bc-early")?.setAttribute("open", "");
        });
      }
      if (inNotebook) {
        event.preventDefault();
        document.getElementById(link.hash.slice(1)).scrollIntoView();
      }
    };
  });
})
