const $ = (id) => document.getElementById(id);

$("theme").hidden = false;
$("theme").onclick = () => {
  const style = document.documentElement.style;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = (style.colorScheme ? style.colorScheme === "dark" : prefersDark) ? "light" : "dark";
};

if ($("trials")) {
  const PAGE = 100;
  const rows = [...$("trials").children, ...($("rest")?.content.children ?? [])];
  let texts;
  let limit = PAGE;

  const show = () => {
    const words = $("words").value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) texts ??= rows.map((row) => row.textContent.toLowerCase());
    const wanted = ["outcome", "agent"].map((name) => [name, $(name).value]);
    const found = rows.filter(
      (row, index) =>
        wanted.every(([name, value]) => !value || row.dataset[name] === value) &&
        words.every((word) => texts[index].includes(word)),
    );
    $("trials").replaceChildren(...found.slice(0, limit));
    $("count").value = `${found.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
    $("more").hidden = found.length <= limit;
  };

  $("filters").hidden = false;
  $("filters").oninput = () => {
    limit = PAGE;
    show();
  };
  $("more").onclick = () => {
    limit += PAGE;
    show();
    $("trials").children[limit - PAGE].firstElementChild.focus();
  };
  show();
}
