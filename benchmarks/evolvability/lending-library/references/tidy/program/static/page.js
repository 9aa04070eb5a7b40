const money = (cents) => `$${(cents / 100).toFixed(2)}`;

// The columns of each table, which shows the API's list of the same name.
const TABLES = {
  members: {
    Member: (member) => member.name,
    "Items out": (member) => member.items_out,
    Owes: (member) => money(member.owed),
    "Can borrow": (member) => (member.can_borrow ? "Yes" : "No"),
  },
  items: {
    Item: (item) => item.name,
    Kind: (item) => item.kind,
    Status: (item) => (item.available ? "Available" : "Out"),
    Earned: (item) => money(item.earned),
  },
  loans: {
    Loan: (loan) => loan.item,
    To: (loan) => loan.member,
    From: (loan) => loan.start,
    Due: (loan) => loan.due,
  },
};

function row(tag, texts) {
  const tr = document.createElement("tr");
  for (const text of texts) {
    tr.appendChild(document.createElement(tag)).textContent = text;
  }
  return tr;
}

async function show([name, columns]) {
  const records = await (await fetch(`/api/${name}`)).json();
  const cells = (record) => Object.values(columns).map((cell) => cell(record));
  const rows = records.map((record) => row("td", cells(record)));
  document.getElementById(name).replaceChildren(row("th", Object.keys(columns)), ...rows);
}

function refresh() {
  Object.entries(TABLES).forEach(show);
}

function fieldsOf(form) {
  const value = (input) => (input.type === "number" ? input.valueAsNumber : input.value);
  const inputs = [...form.querySelectorAll("[name]")];
  return Object.fromEntries(inputs.map((input) => [input.name, value(input)]));
}

document.addEventListener("submit", async (event) => {
  event.preventDefault();
  const response = await fetch(event.submitter.getAttribute("formaction") ?? event.target.action, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(fieldsOf(event.target)),
  });
  document.getElementById("error").textContent = (await response.json()).error ?? "";
  refresh();
});

refresh();
