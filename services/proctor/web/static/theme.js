// Runs before the page is drawn, so that it does not flash in the other theme.
document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
