"""Loads a benchmark of the kind `rubric`."""

import difflib
import math
from collections.abc import Collection

from proctor.display import one_line, printable, suggestion
from proctor.loader import parts
from proctor.loader.encoding import decode
from proctor.loader.folder import Folder
from proctor.loader.formats import Format
from proctor.loader.nodes import Fields, Node
from proctor.v1 import rubric_pb2 as pb
from proctor.v1.benchmark_pb2 import Benchmark, Reference
from proctor_supervisor import archive

MEASURES = "lines_per_1000_tokens", "prose_share", "code_lines", "total_tokens"
_CRITERION_KEYS = (
    *("name", "ask", "probes", "refuted_by", "measure", "at_least", "at_most", "needs"),
    *("if_yes", "if_no", "required"),
)


def load(fields: Fields, folder: Folder) -> Benchmark:
    rubric = pb.Rubric(
        task=parts.prompt(folder, "task.txt"),
        language=_language(fields["language"]),
        main_file=fields["main_file"].path(),
        probe_timeout_seconds=parts.seconds(fields, "probe_timeout", 300),
    )
    if "tokens" in fields:
        rubric.billed_tokens = fields["tokens"].choice(("delivered", "billed")) == "billed"
    if "probe" in fields:
        files = parts.test_files(folder)
        rubric.probe_command = parts.command(fields["probe"], files)
        rubric.probe_isolated = parts.is_isolated(fields, "probe", "probe_isolated")
        rubric.files_digest = folder.artifact(archive.pack(files)) if files else ""
    criteria: list[str] = []
    for item in fields["dimensions"].items():
        rubric.dimensions.append(_dimension(item, rubric, criteria))
    if abs((weight := math.fsum(each.weight for each in rubric.dimensions)) - 1) > 1e-9:
        terms = " + ".join(f"{each.weight:g}" for each in rubric.dimensions)
        first = next(iter(fields["dimensions"].items()), None)
        place = first.fields(None)["weight"] if first else fields["dimensions"]
        raise place.error(f"the weights must sum to 1, and {terms or 'nothing'} is {weight:.10g}")
    profiles = fields["profiles"].items() if "profiles" in fields else []
    rubric.profiles.extend(_profile(item, rubric) for item in profiles)
    stored = [
        Reference(
            name=printable(path.removesuffix(".md")),
            response=decode(entry.data, folder.label(f"references/{path}")),
        )
        for path, entry in sorted(folder.under("references").items())
        if path.endswith(".md") and path != "README.md"
    ]
    return Benchmark(rubric=rubric, references=stored)


def _language(node: Node) -> str:
    from pygments.lexers import get_all_lexers

    names = {alias: each[1][0] for each in get_all_lexers(plugins=False) for alias in each[1]}
    if (word := node.text().strip().lower()) not in names:
        near = difflib.get_close_matches(word, names, n=3) or ["python", "javascript"]
        raise node.error(f"no lexer knows '{one_line(word)}'; try {' or '.join(near)}")
    return str(names[word])


def _dimension(node: Node, rubric: pb.Rubric, criteria: list[str]) -> pb.Dimension:
    keys = "name", "description", "weight", "start", "measure", "bands", "criteria", "labels"
    fields = node.fields(keys, required=("name", "weight"))
    taken = [*(each.name for each in rubric.dimensions), "overall", "tokens", "code_lines"]
    dimension = pb.Dimension(name=_name(fields["name"], taken), weight=fields["weight"].share())
    if "description" in fields:
        dimension.description = one_line(fields["description"].text(), limit=1000)
    if fields.keys() & {"start", "measure", "bands"} not in ({"start"}, {"measure", "bands"}):
        raise node.error("a dimension needs either a 'start', or a 'measure' and its 'bands'")
    if "start" in fields:
        dimension.start = _score(fields["start"])
    else:
        dimension.measure = fields["measure"].choice(MEASURES)
        dimension.bands.extend(
            pb.Band(least=n, score=_score(v)) for n, v in _edges(fields["bands"])
        )
    if "labels" in fields:
        edges = _edges(fields["labels"])
        dimension.labels.extend(pb.Band(least=n, label=one_line(v.text())) for n, v in edges)
    for item in fields["criteria"].items() if "criteria" in fields else []:
        dimension.criteria.append(_criterion(item, criteria, bool(rubric.probe_command)))
        criteria.append(dimension.criteria[-1].name)
    return dimension


def _edges(node: Node) -> list[tuple[float, Node]]:
    edges = {
        value.with_text(key, "a band's lower edge").number(least=0, most=1e9): value
        for key, value in node.fields(None).items()
    }
    if 0 not in edges or len(edges) < len(node.fields(None)):
        raise node.error(f"{node.name} needs each lower edge once, and 0 among them")
    return sorted(edges.items(), key=lambda edge: -edge[0])


def _criterion(node: Node, earlier: list[str], can_probe: bool) -> pb.Criterion:
    fields = node.fields(_CRITERION_KEYS, required=["name"])
    criterion = pb.Criterion(name=_name(fields["name"], earlier))
    for key, value in fields.items():
        if key in ("probes", "refuted_by"):
            if not can_probe:
                raise value.error(f"'{key}' needs the benchmark to have a 'probe' command")
            names = value.items() if value.is_list else [value]
            getattr(criterion, key).extend(name.text().strip() for name in names)
        elif key in ("if_yes", "if_no"):
            setattr(criterion, key, value.number(least=-10, most=10))
        elif key in ("at_least", "at_most"):
            is_share = "measure" in fields and fields["measure"].choice(MEASURES) == "prose_share"
            setattr(criterion, key, value.share() if is_share else value.number(least=0, most=1e9))
        elif key == "needs":
            if (needed := value.text().strip()) not in earlier:
                raise value.error(
                    f"no earlier criterion is '{needed}'; {suggestion(needed, earlier)}"
                )
            criterion.needs = needed
    if "measure" in fields:
        criterion.measure = fields["measure"].choice(MEASURES)
    criterion.ask = one_line(fields["ask"].text(), limit=2000) if "ask" in fields else ""
    criterion.required = "required" in fields and fields["required"].flag()
    if bool(criterion.measure) != bool(fields.keys() & {"at_least", "at_most"}):
        raise node.error("'measure' goes with 'at_least' or 'at_most'")
    if not (criterion.ask or criterion.measure):
        raise node.error("a criterion needs a 'measure', or an 'ask' for when no probe can tell")
    if criterion.if_yes < criterion.if_no:
        raise node.error("word a criterion so that yes is good: 'if_yes' cannot be below 'if_no'")
    if criterion.if_yes == criterion.if_no and not criterion.required:
        raise node.error("this criterion changes nothing; give it 'if_yes', 'if_no' or 'required'")
    return criterion


def _profile(node: Node, rubric: pb.Rubric) -> pb.Profile:
    fields = node.fields(("name", "scores", "ideal_use"), required=("name", "scores"))
    names = [dimension.name for dimension in rubric.dimensions]
    return pb.Profile(
        name=one_line(fields["name"].text()),
        scores={key: _score(value) for key, value in fields["scores"].fields(names, names).items()},
        ideal_use=one_line(fields["ideal_use"].text(), 1000) if "ideal_use" in fields else "",
    )


def _name(node: Node, taken: Collection[str]) -> str:
    if (name := one_line(node.text())) in taken:
        raise node.error(f"the name '{name}' is taken")
    return name


def _score(node: Node) -> float:
    return node.number(least=0, most=10)


FORMAT = Format(
    load,
    keys=(
        *("language", "main_file", "tokens", "probe", "probe_isolated", "probe_timeout"),
        *("dimensions", "profiles"),
    ),
    required_keys=("language", "main_file", "dimensions"),
    paths=("task.txt", "tests"),
)
