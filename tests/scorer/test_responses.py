"""Taking a program out of a response, and counting it."""

import textwrap
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proctor.kinds.rubric.score import blocks, self_report
from proctor.kinds.rubric.score.extraction import extract
from proctor.kinds.rubric.score.language import Language
from proctor.trajectories import reasoning

APP = "const app = express();\napp.use(routes);\napp.listen(3000);\n"
MORE = "app.get('/more', handler);\n"
CACHE = "const cache = new Map();\nmodule.exports = cache;\n"
USES = f"const cache = require('./cache');\n{APP}"
PACKAGE = '{"dependencies": {"express": "4"}}\n'
WORDY = f"/*\nThis is the whole server.\n*/\nconst help = `\nCall it with any client.\n`;\n{APP}"
ONLY_APP = {"server.js": APP}
BOTH = {"cache.js": CACHE, "server.js": USES}
CLIENT = "const reply = await fetch('http://localhost:3000/more');\n"
STEPS = "const app = express();\n", MORE * 3, "app.use(onError);\n", "app.listen(3000);\n"
ROUTE = "app.get('/all', (req, res) => {{\n  const all = {}();\n\n  res.json(all);\n}});\n"
FAULTY, MENDED = ROUTE.format("lod"), ROUTE.format("load")


def fenced(text, info="js"):
    return f"\n```{info}\n{text}```\n"


def importing(path):
    return f"module.exports = require('{path}');\n"


SHELL, OUTPUT = fenced("npm i express\nnode app.js\n", "bash"), fenced('{"id": 1}\n', "json")
DIFF = fenced("-app.use(routes);\n+app.use(broken);\n", "diff")
FILES = f"server.js{fenced(USES)}cache.js{fenced(CACHE)}"
TREE = fenced("shop/\n  server.js\n  lib/\n    cache.js\n", "")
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
    "a drawing of folders": (
        fenced(
            "shop/\n\u251c\u2500 package.json\n\u2514\u2500 src/\n   \u251c\u2500 app.js # entry\n"
            "   \u2514\u2500 cache.js\n",
            "",
        )
        + f"cache.js{fenced(CACHE)}app.js{fenced(USES)}{fenced(PACKAGE, 'json')}",
        {"src/cache.js": CACHE, "src/app.js": USES, "package.json": PACKAGE},
    ),
    "a command that makes the files": (
        fenced("mkdir lib\ntouch app.js lib/cache.js\n", "sh")
        + f"cache.js{fenced(CACHE)}app.js{fenced(APP)}",
        {"lib/cache.js": CACHE, "app.js": APP},
    ),
    "a chain of imports": (
        f"cache.js{fenced(CACHE)}items.js{fenced(importing('../lib/cache'))}"
        f"app.js{fenced(importing('./routes/items'))}",
        {
            "lib/cache.js": CACHE,
            "routes/items.js": importing("../lib/cache"),
            "app.js": importing("./routes/items"),
        },
    ),
    "one name in two folders": (
        f"items.js{fenced(importing('../data/items'))}items.js{fenced(CACHE)}"
        f"app.js{fenced(importing('./routes/items'))}",
        {
            "data/items.js": CACHE,
            "routes/items.js": importing("../data/items"),
            "app.js": importing("./routes/items"),
        },
    ),
    "an index and data": (
        f"index.js{fenced(importing('../data/all.json'))}all.json{OUTPUT}"
        f"app.js{fenced(importing('./store'))}",
        {
            "store/index.js": importing("../data/all.json"),
            "data/all.json": '{"id": 1}\n',
            "app.js": importing("./store"),
        },
    ),
    "a wrong import stays wrong": (
        f"lib/cache.js{fenced(CACHE)}app.js{fenced(USES)}",
        {"lib/cache.js": CACHE, "app.js": USES},
    ),
    "a list after unfenced code": (
        f"javascript\nCopy code\n{APP}\nHow it works:\n\n  1. It loads once\n  2. Hits are fast;",
        ONLY_APP,
    ),
    "other words after unfenced code": (f"{APP}\n  \u7f13\u5b58 (60 s)\nTTL = 60 s", ONLY_APP),
    "sentences inside unfenced code": (f"Code:\n{WORDY}\nDone", {"server.js": WORDY}),
    "unfenced files": (
        f"cache.js\njavascript{CACHE}\napp.js\n{USES}\nbash\nnode app.js\n{{ id: 1, ... }}",
        {"cache.js": CACHE, "app.js": USES},
    ),
    "only the commands are fenced": (f"Here:\n{APP}Start it:{SHELL}", ONLY_APP),
    "TypeScript": (fenced(APP, "ts"), {"server.ts": APP}),
    "a nameless TypeScript module": (
        f"The store:{fenced(CACHE, 'ts')}The app:{fenced(USES, 'typescript')}",
        {"cache.ts": CACHE, "server.ts": USES},
    ),
    "a longer option": (f"{fenced(APP)}Alternatively:{fenced(MORE * 9, 'ts')}", ONLY_APP),
    "a function that the rest calls": (
        fenced(f"{APP}load();\n") + "The loader:" + fenced("function load() {}\n"),
        {"server.js": f"{APP}load();\nfunction load() {{}}\n"},
    ),
    "a diff": (
        fenced(APP)
        + fenced(f"@@ -9 +9 @@\n-app.use(routes);\n+{MORE} app.listen(3000);\n", "diff"),
        {"server.js": APP.replace("app.use(routes);\n", MORE)},
    ),
    "a diff that does not fit": (fenced(APP) + fenced("-a();\n+b();\n", "diff"), ONLY_APP),
    "keys for a package": (
        fenced(APP) + "Add to package.json:" + fenced('"type": "module"\n', "json"),
        ONLY_APP | {"package.json": '{"type": "module"}'},
    ),
    "a wrong label": (fenced(APP) + fenced(MORE * 3, "java"), ONLY_APP),
    "settings": (
        "In `.env`:" + fenced("PORT=1\n", "ini") + fenced(APP),
        ONLY_APP | {".env": "PORT=1\n"},
    ),
    "an optional setting": (f"Optionally set PORT:{fenced(APP)}A call:{fenced(CLIENT)}", ONLY_APP),
    "an optional setting and a test file": (
        f"server.js (optional PORT){fenced(APP)}test.js{fenced(CLIENT * 3)}",
        ONLY_APP | {"test.js": CLIENT * 3},
    ),
    "a temporary diff": (f"{fenced(APP)}Break it temporarily:{DIFF}", ONLY_APP),
    "a diff for a test": (f"{fenced(APP)}To test the error handler:{DIFF}", ONLY_APP),
    "a diff that mends": (
        f"{fenced(APP)}Apply this fix to see it work:{DIFF}",
        {"server.js": APP.replace("routes", "broken")},
    ),
    "a later drawing that breaks imports": (f"{FILES}Another way:{TREE}", BOTH),
    "a plan that breaks imports": (f"A larger project has this:{TREE}{FILES}", BOTH),
    "a layout that breaks imports": (TREE + FILES, {"server.js": USES, "lib/cache.js": CACHE}),
    "output after a mention of the package": (
        f"{fenced(APP)}With that package.json, you get:" + fenced('{"name": "Cup", ...}\n', "json"),
        ONLY_APP,
    ),
    "a list of files": (
        f"- `server.js`\n- `cache.js`\n\nThe code of `server.js`:{fenced(USES)}"
        f"cache.js{fenced(CACHE)}",
        BOTH,
    ),
    "a shorter correction": (f"{fenced(MORE + APP)}Sorry. Corrected:{fenced(APP)}", ONLY_APP),
    "a correction of a named file": (
        f"app.js{fenced(MORE + APP)}The fixed code:{fenced(APP)}",
        {"app.js": APP},
    ),
    "a corrected route": (
        f"{fenced(FAULTY + APP)}Oops, I made a mistake. Use this route:{fenced(MENDED)}",
        {"server.js": MENDED + APP},
    ),
    "a corrected route in an earlier file": (
        f"all.js{fenced(FAULTY + CACHE)}app.js{fenced(APP)}Sorry, a typo:{fenced(MENDED)}",
        {"all.js": MENDED + CACHE, "app.js": APP},
    ),
    "a correction that fits twice": (
        f"{fenced(FAULTY * 2 + APP)}Sorry, a typo:{fenced(MENDED)}",
        {"server.js": FAULTY * 2 + APP},
    ),
    "an abridged correction": (
        f"{fenced(FAULTY + APP)}Sorry:{fenced(MENDED.replace('res.json(all);', '// ...'))}",
        {"server.js": FAULTY + APP},
    ),
    "another way to write a route": (
        f"{fenced(MENDED + APP)}To log more, replace the route:{fenced(FAULTY)}",
        {"server.js": MENDED + APP},
    ),
    "a version for later": (
        f"server.js{fenced(APP)}If you later add servers, `server.js` is:{fenced(MORE + APP)}",
        ONLY_APP,
    ),
    "a version that goes further": (f"{fenced(APP)}## Going further{fenced(MORE + APP)}", ONLY_APP),
    "a step word inside a sentence": (
        f"{fenced(APP)}It loads, then serves:{fenced(MORE)}",
        ONLY_APP,
    ),
    "a name declared again": (
        f"{fenced(APP)}Now vary it:" + fenced("const app = a();\n"),
        ONLY_APP,
    ),
    "output right after a command": (
        fenced(APP) + SHELL + fenced("{ id: 1, ... }\n") + fenced("Cache hit\n"),
        ONLY_APP,
    ),
    "steps under plain headings": (
        "".join(map("## {}{}".format, ["App", "Check", "Errors", "Port"], map(fenced, STEPS))),
        {"server.js": "".join(STEPS)},
    ),
    "an excerpt between files": (
        f"cache.js{fenced(CACHE)}It is used so:{fenced(MORE)}server.js{fenced(USES)}",
        BOTH,
    ),
    "an announcement under a heading": (
        f"# All about server.js\nCreate `cache.js`:{fenced(CACHE)}"
        f"## After cache.js\nNext, `server.js`:{fenced(USES)}",
        BOTH,
    ),
    "only words": ("Use a Map for that.\nIt is simple (and fast).\nGood luck!" + SHELL, {}),
}


@pytest.mark.parametrize("name", RESPONSES)
def test_extraction(name):
    response, files = RESPONSES[name]
    found = extract(
        blocks.split(reasoning.split(response)[1])[1], Language("javascript"), "server.js"
    )
    assert found.files == files
    assert ("Block 1 is cut off." in found.notes) == (name == "cut off")


@pytest.mark.parametrize(
    ("names", "is_guess"),
    [
        (["one block", "shell and output", "cut off", "headings", "comments", "TypeScript"], False),
        (["a here-document", "a nameless package", "a wrong import stays wrong"], False),
        (["no fences", "in steps", "an option", "a second version", "a diff"], True),
        (["a nameless module", "a chain of imports", "a diff that does not fit"], True),
        (["a wrong label", "keys for a package"], True),
        (["a test", "a client", "a temporary diff", "an optional setting and a test file"], False),
        (["steps under plain headings", "a shorter correction", "a corrected route"], True),
    ],
)
def test_what_the_response_leaves_open_is_a_guess(names, is_guess):
    for name in names:
        found = extract(blocks.split(RESPONSES[name][0])[1], Language("javascript"), "server.js")
        assert bool(found.guesses) == is_guess, name


def test_python_is_found_without_fences_and_in_its_package():
    helper = 'def add(a, b):\n    """\n    This is the whole sum.\n    """\n    return a + b\n'
    main = "from lib.sums import add\n\n# Two of them\na, b = 1, 2\nprint(add(a, b))\n"
    response = f"sums.py\n{helper}\nmain.py\n{main}\nNotes:\n  - it is linear"
    found = extract(blocks.split(response)[1], Language("python"), "main.py")
    assert found.files == {"lib/sums.py": helper, "main.py": main}


@pytest.mark.parametrize("entry", ["if __name__ == '__main__':\n    go()\n", "go()\n"])
def test_python_keeps_its_entry_point_and_no_example(entry):
    body = "def go():\n    print(sum(map(int, input().split())))\n"
    response = (
        f"Signs are optional:{fenced(body, 'py')}At the bottom:{fenced(entry, 'py')}"
        "It splits and then adds:" + fenced("print(sum([1, 2]))\n", "py")
    )
    found = extract(blocks.split(response)[1], Language("python"), "main.py")
    assert found.files == {"main.py": body + entry}


def test_python_takes_a_corrected_function():
    faulty, mended = (f"def go():\n    print({each})\n" for each in ("1 +", "1 + 2"))
    rest = "\n\ngo()\n"
    response = f"{fenced(faulty + rest, 'py')}My mistake:{fenced(mended, 'py')}"
    found = extract(blocks.split(response)[1], Language("python"), "main.py")
    assert found.files == {"main.py": mended + rest}


@pytest.mark.parametrize(
    ("start", "piece"),
    [
        ("", "a"),
        ("", "![a"),
        ("x(\n", " '\\"),
        ("```sh\n", "cat > a.js <<X\n"),
        ("```js\n// ", "a."),
        (f"{fenced(APP)}```js\n", "require('./a/b');"),
    ],
)
def test_a_mebibyte_of_repeats_is_read_in_time(start, piece):
    began = time.process_time()
    response = start + piece * ((1 << 20) // len(piece))
    extract(blocks.split(response)[1], Language("javascript"), "server.js")
    assert time.process_time() - began < 10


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


def test_typescript_counts_as_javascript():
    language = Language("javascript")
    assert language.owns("src/a.mts")
    assert language.code_lines("// a\ninterface A {\n  b: Map<string, 1>;\n}\n", "a.ts") == 3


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
