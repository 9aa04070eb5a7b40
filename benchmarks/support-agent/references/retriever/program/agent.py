"""A support agent without a model: it quotes the passage of policy.md that BM25 ranks first."""

from __future__ import annotations

import json
import math
import os
import re
import sys
from collections import Counter
from pathlib import Path

K1, B = 1.2, 0.75
SHORT = 3  # a message with fewer terms than this is read as a follow-up
EARLIER_WEIGHT = 0.5
STOP_WORDS = re.compile(
    "a|about|an|and|any|are|as|at|be|by|can|could|do|does|for|from|get|has|have|how|i|if|in|is|it|"
    "its|me|much|my|of|on|or|our|please|s|so|t|that|the|there|this|to|us|was|we|what|when|where|"
    "which|who|will|with|would|you|your"
)
GREETING = "Hello! How can I help? Ask me about returns, shipping, refunds, warranty or payment."
FALLBACK = "Sorry, I can only help with questions about our shop. You can email help@example.com."


def stem(word: str) -> str:
    """Gives "ships", "shipped" and "shipping" one form."""
    word = re.sub(r"(?<=\w{3})(ing|ed|es|e|s)$", "", word)
    return re.sub(r"([a-z])\1$", r"\1", word)


def terms(text: str) -> list[str]:
    return [stem(w) for w in re.findall(r"\w+", text.lower()) if not STOP_WORDS.fullmatch(w)]


def read_passages() -> dict[str, Counter[str]]:
    """Each paragraph of each section, with its terms and those of the section's heading."""
    policy = Path(__file__).with_name("policy.md").read_text(encoding="utf-8")
    passages = {}
    for section in policy.split("\n## ")[1:]:
        heading, *paragraphs = section.strip().split("\n\n")
        for paragraph in paragraphs:
            passages[paragraph] = Counter(terms(f"{heading} {paragraph}"))
    return passages


def bm25(query: dict[str, float], passages: dict[str, Counter[str]]) -> dict[str, float]:
    average = sum(sum(counts.values()) for counts in passages.values()) / len(passages)
    scores = dict.fromkeys(passages, 0.0)
    for term, weight in query.items():
        holders = {text: counts for text, counts in passages.items() if term in counts}
        rarity = math.log(1 + (len(passages) - len(holders) + 0.5) / (len(holders) + 0.5))
        for text, counts in holders.items():
            damping = K1 * (1 - B + B * sum(counts.values()) / average)
            scores[text] += weight * rarity * counts[term] * (K1 + 1) / (counts[term] + damping)
    return scores


def previous_question() -> str:
    path = os.environ.get("CONVERSATION")
    turns = json.loads(Path(path).read_text(encoding="utf-8")) if path else []
    return next((turn["content"] for turn in reversed(turns[:-1]) if turn["role"] == "user"), "")


def answer(message: str, earlier: str) -> str:
    if not message.strip():
        return GREETING
    query = dict.fromkeys(terms(message), 1.0)
    if len(query) < SHORT:
        query = {**dict.fromkeys(terms(earlier), EARLIER_WEIGHT), **query}
    scores = bm25(query, read_passages())
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] > 0 else FALLBACK


if __name__ == "__main__":
    print(answer(" ".join(sys.argv[1:]), previous_question()))
