"""What the library can do. Each operation takes a transaction and the request's fields."""

import rules
from database import insert, select


class Refused(Exception):
    pass


def require(condition, reason):
    if not condition:
        raise Refused(reason)


def find(db, table, reason, **equal):
    rows = select(db, table, **equal)
    require(rows, reason)
    return rows[0]


def find_member(db, name):
    return find(db, "accounts", "There is no such member.", name=name)


def find_item(db, name):
    return find(db, "stock", "There is no such item.", name=name)


def find_loan(db, item, member):
    return find(db, "open_loans", "That member does not have that item.", item=item, member=member)


def new_name(db, table, name):
    require(name.strip(), "A name is needed.")
    require(not select(db, table, name=name), "That name is taken.")
    return name


def fee_on(db, loan, day):
    return rules.fee(find_item(db, loan["item"]), loan, day)


def list_members(db, request):
    return [member | {"can_borrow": rules.can_borrow(member)} for member in select(db, "accounts")]


def list_items(db, request):
    return [item | {"available": rules.is_available(item)} for item in select(db, "stock")]


def list_loans(db, request):
    return select(db, "open_loans")


def list_overdue(db, request):
    day = request["date"]
    loans = select(db, "open_loans")
    return [loan | {"fee": fee_on(db, loan, day)} for loan in loans if loan["due"] < day]


def add_member(db, request):
    insert(db, "members", name=new_name(db, "members", request["name"]))


def add_item(db, request):
    require(request["kind"] in rules.TERMS, "There is no such kind.")
    insert(db, "items", name=new_name(db, "items", request["name"]), kind=request["kind"])


def lend(db, request):
    item, member = find_item(db, request["item"]), find_member(db, request["member"])
    require(rules.is_available(item), "That item is out.")
    require(rules.can_borrow(member), "That member cannot borrow.")
    due = rules.due_date(item, request["date"])
    insert(db, "loans", item=item["name"], member=member["name"], start=request["date"], due=due)


def take_back(db, request):
    loan, day = find_loan(db, request["item"], request["member"]), request["date"]
    require(day >= loan["start"], "That is before the loan began.")
    fee = fee_on(db, loan, day)
    db.execute("UPDATE loans SET returned = ?, fee = ? WHERE id = ?", (day, fee, loan["id"]))


def pay(db, request):
    member = find_member(db, request["member"])
    require(0 < request["amount"] <= member["owed"], "Pay from one cent up to what is owed.")
    insert(db, "payments", member=member["name"], amount=request["amount"])
