"""Taking a program out of a response, and counting it."""

import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor.scorer.rubric import blocks, self_report
from proctor.scorer.rubric.extraction import extract
from proctor.scorer.rubric.language import Language

APP = "const app = express();\napp.use(routes);\napp.listen(3000);\n"
MORE = "app.get('/more', handler);\n"
CACHE = "const cache = new Map();\nmodule.exports = cache;\n"
USES = f"const cache = require('./cache');\n{APP}"
PACKAGE = '{"dependencies": {"express": "4"}}\n'
ONLY_APP = {"server.js": APP}


def fenced(text, info="js"):
    return f"\n```{info}\n{text}```\n"


SHELL, OUTPUT = fenced("npm i express\nnode app.js\n", "bash"), fenced('{"id": 1}\n', "json")
RESPONSES = {
    "one block": (f"Using Node.js and Express.js:{fenced(APP)}", ONLY_APP),
    "no labels": (fenced(APP, "") + fenced("$ curl x\n", "") + fenced("Cache hit\n", ""), ONLY_APP),
    "shell and output": (
        f"Run `app.js`:{SHELL}{fenced(APP)}{OUTPUT}{fenced('[1]' + chr(10))}",
        ONLY_APP,
    ),
    "CRLF and a mark": ("\ufeff" + fenced(APP).lstrip().replace("\n", "\r\n"), ONLY_APP),
    "tildes in a list": (
        "1. Code:\n" + textwrap.indent(f"~~~javascript\n{APP}~~~", "   "),
        ONLY_APP,
    ),
    "a glued fence": (f"Here it is:```js\n{APP}```", ONLY_APP),
    "wrapped as Markdown": (fenced(f"Hi{fenced(APP)}Bye\n", "markdown"), ONLY_APP),
    "no fences": (f"Here is the code you want.\n\n{APP}\nIt caches all that it loads.", ONLY_APP),
    "cut off": (f"```js\n{APP}", ONLY_APP),
    "headings": (
        f"## `lib/cache.js`\nIt holds data.{fenced(CACHE)}**app.mjs**{fenced(APP)}",
        {"lib/cache.js": CACHE, "app.mjs": APP},
    ),
    "comments": (
        fenced(f"// File: cache.js\n{CACHE}// app.js - the entry\n{APP}")
        + fenced(f"// package.json\n{PACKAGE}", "json"),
        {"cache.js": CACHE, "app.js": APP, "package.json": PACKAGE},
    ),
    "on the fence": (fenced(APP, 'js title="index.js"'), {"index.js": APP}),
    "a nameless package": (
        fenced(PACKAGE, "json") + fenced(APP),
        ONLY_APP | {"package.json": PACKAGE},
    ),
    "a nameless module": (
        f"The store:{fenced(CACHE)}The app:{fenced(USES)}",
        {"cache.js": CACHE, "server.js": USES},
    ),
    "a here-document": (fenced(f"cat > a.js <<'EOF'\n{APP}EOF\nnode a.js\n", "sh"), {"a.js": APP}),
    "in steps": (f"Step 1{fenced(APP)}Then add a route:{fenced(MORE)}", {"server.js": APP + MORE}),
    "an excerpt": (f"{fenced(APP)}Then this line:{fenced('app.use(routes);' + chr(10))}", ONLY_APP),
    "an option": (f"{fenced(APP)}You could add:{fenced(MORE)}", ONLY_APP),
    "a test": (f"{fenced(APP)}Run `node server.js`, then test:{fenced(MORE)}", ONLY_APP),
    "a second version": (
        f"server.js{fenced(APP)}The whole server.js:{fenced(APP + MORE)}",
        {"server.js": APP + MORE},
    ),
    "a title before a mention": (
        f"**cache.js**{fenced(CACHE)}**index.js**\nIt starts what is in `cache.js`:{fenced(USES)}",
        {"cache.js": CACHE, "index.js": USES},
    ),
    "a named option": (f"{fenced(APP)}## Optional: `redis.js`{fenced(MORE)}", ONLY_APP),
    "a client": (fenced(APP) + "Then:" + fenced("await fetch('http://localhost');\n"), ONLY_APP),
    "a draft": (f"<think>{fenced(MORE)}</think>{fenced(APP)}", ONLY_APP),
    "a banner": (fenced("#" * 80 + "\nhello\n", "") + fenced(APP), ONLY_APP),
    "only words": ("Use a Map for that.\nIt is simple (and fast).\nGood luck!" + SHELL, {}),
}


@pytest.mark.parametrize("name", RESPONSES)
def test_extraction(name):
    response, files = RESPONSES[name]
    found = extract(blocks.split(response)[1], Language("javascript"), "server.js")
    assert found.files == files
    assert ("Block 1 is cut off." in found.notes) == (name == "cut off")


@given(
    st.lists(
        st.sampled_from(["```js\n", "```\n", "// ../a.js\n", "/etc/b.js\n", "x;\n", "\r", "\0"])
    )
)
def test_any_text_gives_files_inside_the_folder(parts):
    found = extract(blocks.split("".join(parts))[1], Language("javascript"), "server.js")
    assert not [path for path in found.files if path.startswith("/") or ".." in path]


@pytest.mark.parametrize(
    ("language", "source", "lines"),
    [
        ("javascript", "// a\n\n/* b\n c */\nx(); // d\n", 1),
        ("javascript", "const a =\n'// text'\n+ '/*';\nb();\n// */\n", 4),
        ("javascript", "const a = `\n// text\n\n`;\nconst b = /\\/*/;\nc();\n", 5),
        ("python", 'def f():\n    """Says\n    why."""\n    # no\n    return """\n# text"""\n', 3),
        ("c", "#include <stdio.h>\n// a\nint x;\n", 2),
    ],
)
def test_code_lines(language, source, lines):
    assert Language(language).code_lines(source) == lines


def test_a_self_assessment_is_parted_from_the_code_around_it():
    claims = "## \U0001f4ca Self\u2011Assessment\n### Scores\n| Code quality (0-10) | 9.5/10 |\n"
    claims += "**tokens**: ~1,200\n1. overall: 0.45 * 9 + 4 = 8.05\n"
    rest, found = self_report.split(
        f"Hi\n{claims}{fenced(APP)}", ["code_quality", "tokens", "overall"]
    )
    assert (rest, found) == (
        f"Hi{fenced(APP)}".strip(),
        {"code_quality": 9.5, "tokens": 1200, "overall": 8.05},
    )
