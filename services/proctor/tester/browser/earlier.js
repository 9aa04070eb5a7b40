// Notes what each element shows. Returns a function that later gives an element's earlier texts.
(shown) => {
  const under = (root) => [...root.querySelectorAll("*")].flatMap(
    (each) => each.shadowRoot ? [each, ...under(each.shadowRoot)] : [each]);
  const place = (each) => each ? `${place(each.parentElement)} ${each.localName}#${each.id}` : "";
  const visible = under(document).slice(0, 5000)
    .filter((each) => each.checkVisibility({ visibilityProperty: true }));
  const noted = new Map(visible.map((each) => [each, { text: shown(each), place: place(each) }]));
  // Some apps rebuild the page after every action, so a new node may stand for one that has gone.
  const replaced = (element) => [...noted]
    .filter(([old, was]) => !old.isConnected && was.place === place(element))
    .map(([, was]) => was.text);
  return (element) => noted.has(element) ? [noted.get(element).text] : replaced(element);
}
