import json
import os
import sqlite3
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

DB = os.environ.get("LIBRARY_DB", "/tmp/library.db")

setup = sqlite3.connect(DB)
setup.executescript("""
CREATE TABLE IF NOT EXISTS members (name PRIMARY KEY, items_out, owed, blocked);
CREATE TABLE IF NOT EXISTS tools (name PRIMARY KEY, holder, since, earned);
CREATE TABLE IF NOT EXISTS books (name PRIMARY KEY, on_shelf, reader, due, fines);
""")
setup.close()


class Handler(BaseHTTPRequestHandler):
    def reply(self, status, data):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    def do_GET(self):
        db = sqlite3.connect(DB)
        db.row_factory = sqlite3.Row
        out = []
        if self.path == "/":
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            return self.wfile.write(Path("index.html").read_bytes())
        if self.path == "/data":
            # everything for the page in one go
            out = {}
            for table in ["members", "tools", "books"]:
                out[table] = [dict(r) for r in db.execute("SELECT * FROM " + table)]
        elif self.path == "/api/members":
            for m in db.execute("SELECT * FROM members"):
                row = {"name": m["name"], "items_out": m["items_out"], "owed": m["owed"]}
                row["can_borrow"] = not m["blocked"]
                out.append(row)
        elif self.path == "/api/items":
            for t in db.execute("SELECT * FROM tools"):
                row = {"name": t["name"], "kind": "tool", "earned": t["earned"]}
                row["available"] = t["holder"] is None
                out.append(row)
            for b in db.execute("SELECT * FROM books"):
                row = {"name": b["name"], "kind": "book", "earned": b["fines"]}
                row["available"] = b["on_shelf"] == 1
                out.append(row)
        elif self.path == "/api/loans":
            for t in db.execute("SELECT * FROM tools WHERE holder IS NOT NULL"):
                row = {"item": t["name"], "member": t["holder"], "start": t["since"]}
                row["due"] = str(date.fromisoformat(t["since"]) + timedelta(7))
                out.append(row)
            for b in db.execute("SELECT * FROM books WHERE on_shelf = 0"):
                row = {"item": b["name"], "member": b["reader"], "due": b["due"]}
                row["start"] = str(date.fromisoformat(b["due"]) - timedelta(21))
                out.append(row)
        elif self.path.startswith("/api/overdue?date="):
            day = self.path.split("=")[1]
            for t in db.execute(
                "SELECT *, julianday(?) - julianday(since) AS days FROM tools WHERE days > 7",
                (day,),
            ):
                fee = 700 + (int(t["days"]) - 7) * 300
                out.append({"item": t["name"], "member": t["holder"], "fee": fee})
            for b in db.execute(
                "SELECT *, (julianday(?) - julianday(due)) * 25 AS fine FROM books WHERE fine > 0",
                (day,),
            ):
                out.append({"item": b["name"], "member": b["reader"], "fee": int(b["fine"])})
        else:
            return self.reply(404, {"error": "Not found."})
        return self.reply(200, out)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        db = sqlite3.connect(DB)
        db.row_factory = sqlite3.Row
        if self.path == "/api/members":
            if body["name"].strip() == "":
                return self.reply(400, {"error": "A name is needed."})
            if db.execute("SELECT 1 FROM members WHERE name = ?", (body["name"],)).fetchone():
                return self.reply(400, {"error": "That name is taken."})
            db.execute("INSERT INTO members VALUES (?, 0, 0, 0)", (body["name"],))

        elif self.path == "/api/items":
            if body["name"].strip() == "":
                return self.reply(400, {"error": "A name is needed."})
            if db.execute("SELECT 1 FROM tools WHERE name = ?", (body["name"],)).fetchone():
                return self.reply(400, {"error": "That name is taken."})
            if db.execute("SELECT 1 FROM books WHERE name = ?", (body["name"],)).fetchone():
                return self.reply(400, {"error": "That name is taken."})
            if body["kind"] == "tool":
                db.execute("INSERT INTO tools VALUES (?, NULL, NULL, 0)", (body["name"],))
            elif body["kind"] == "book":
                db.execute("INSERT INTO books VALUES (?, 1, NULL, NULL, 0)", (body["name"],))
            else:
                return self.reply(400, {"error": "There is no such kind."})

        elif self.path == "/api/loans":
            m = db.execute("SELECT * FROM members WHERE name = ?", (body["member"],)).fetchone()
            if m is None:
                return self.reply(400, {"error": "There is no such member."})
            if m["blocked"]:
                return self.reply(400, {"error": "That member cannot borrow."})
            t = db.execute("SELECT * FROM tools WHERE name = ?", (body["item"],)).fetchone()
            b = db.execute("SELECT * FROM books WHERE name = ?", (body["item"],)).fetchone()
            if t:
                if t["holder"] is not None:
                    return self.reply(400, {"error": "That tool is out."})
                db.execute(
                    "UPDATE tools SET holder = ?, since = ? WHERE name = ?",
                    (m["name"], body["date"], t["name"]),
                )
            elif b:
                if b["on_shelf"] == 0:
                    return self.reply(400, {"error": "That book is out."})
                due = date.fromisoformat(body["date"]) + timedelta(21)
                db.execute(
                    "UPDATE books SET on_shelf = 0, reader = ?, due = ? WHERE name = ?",
                    (m["name"], str(due), b["name"]),
                )
            else:
                return self.reply(400, {"error": "There is no such item."})
            db.execute(
                "UPDATE members SET items_out = ?, blocked = ? WHERE name = ?",
                (m["items_out"] + 1, m["items_out"] == 2, m["name"]),
            )

        elif self.path == "/api/returns":
            m = db.execute("SELECT * FROM members WHERE name = ?", (body["member"],)).fetchone()
            if m is None:
                return self.reply(400, {"error": "There is no such member."})
            t = db.execute("SELECT * FROM tools WHERE name = ?", (body["item"],)).fetchone()
            b = db.execute("SELECT * FROM books WHERE name = ?", (body["item"],)).fetchone()
            if t and t["holder"] == m["name"]:
                days = (date.fromisoformat(body["date"]) - date.fromisoformat(t["since"])).days
                if days < 0:
                    return self.reply(400, {"error": "That is before the loan began."})
                fee = days * 100
                if days > 7:
                    fee += (days - 7) * 200
                db.execute(
                    "UPDATE tools SET holder = NULL, since = NULL, earned = ? WHERE name = ?",
                    (t["earned"] + fee, t["name"]),
                )
            elif b and b["reader"] == m["name"]:
                late = (date.fromisoformat(body["date"]) - date.fromisoformat(b["due"])).days
                if late < -21:
                    return self.reply(400, {"error": "That is before the loan began."})
                fee = late * 25 if late > 0 else 0
                db.execute(
                    "UPDATE books SET on_shelf = 1, reader = NULL, due = NULL, fines = ?"
                    " WHERE name = ?",
                    (b["fines"] + fee, b["name"]),
                )
            else:
                return self.reply(400, {"error": "That member does not have that item."})
            db.execute(
                "UPDATE members SET items_out = ?, owed = ?, blocked = ? WHERE name = ?",
                (m["items_out"] - 1, m["owed"] + fee, m["owed"] + fee >= 1000, m["name"]),
            )

        elif self.path == "/api/payments":
            m = db.execute("SELECT * FROM members WHERE name = ?", (body["member"],)).fetchone()
            if m is None:
                return self.reply(400, {"error": "There is no such member."})
            if body["amount"] < 1 or body["amount"] > m["owed"]:
                return self.reply(400, {"error": "Pay from one cent up to what is owed."})
            owed = m["owed"] - body["amount"]
            db.execute(
                "UPDATE members SET owed = ?, blocked = ? WHERE name = ?",
                (owed, owed >= 1000 or m["items_out"] >= 3, m["name"]),
            )

        else:
            return self.reply(404, {"error": "Not found."})
        db.commit()
        return self.reply(200, {})


ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
