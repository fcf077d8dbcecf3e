"""Seeded rules, texts and chunkings over a small alphabet, so that they collide often."""

ATOMS = [
    *["a", "b", "c", "ab", "cat", "é", "fi", "-", "'", " ", "1", "好", "😀"],
    *[r"\d", r"\w", r"\s", r"\W", "[ab]", "[^a ]", "."],
]
ASSERTIONS = [
    *[r"\b", r"\b", r"\B", "^", "$", "(?m:$)", "(?m:^)", r"\Z"],
    *["(?=b)", "(?!b)", "(?! c)", "(?<=a)", "(?<!a)", r"(?<=a\s*)"],
]
REPEATS = ["", "", "", "", "+", "?", "*", "{2}", "{1,3}", "+?", "*?"]
FRAGMENTS = [
    *["a", "b", "c", "ab", "cat", "Cat", "e", "fi", " ", " ", "-", "'", "1", "12", ".", "\n"],
    *["é", "e\u0301", "\u0301", "ﬁ", "\u2011", "’", "\u200b", "\u00a0", "ａ", "１", "好", "，"],
    *["*", "**", "_", "`", "\\", "\\-", "\\u0061", "\\u00", "~~", "/", "＊", "{"],
    *["😀", "\ud83d\ude00", "가", "\u1100\u1161"],
]


def random_pattern(rng, depth=0):
    parts = []
    for _ in range(rng.randint(1, 3)):
        if rng.random() < 0.25:
            parts.append(rng.choice(ASSERTIONS))
        if not depth and rng.random() < 0.2:
            group = f"({random_pattern(rng, 1)}|{random_pattern(rng, 1)})"
            parts.append(group + rng.choice(["", "", "?"]))
        else:
            parts.append(f"(?:{rng.choice(ATOMS)}){rng.choice(REPEATS)}")
    if rng.random() < 0.25:
        parts.append(rng.choice(ASSERTIONS))
    return "".join(parts)


def random_rules(rng):
    rules = []
    for number in range(rng.randint(1, 3)):
        pattern = random_pattern(rng)
        rule = {
            "name": f"rule-{number}",
            "severity": rng.choice(["high", "high", "medium", "low"]),
            "must": {"not_contains_regex": pattern},
        }
        roll = rng.random()
        if roll < 0.5:
            mended = pattern if rng.random() < 0.8 else random_pattern(rng)
            replacement = rng.choice(["#", "", "[x]", "a", r"<\g<0>>"])
            rule["fix"] = {"replace_regex": {"pattern": mended, "replacement": replacement}}
        elif roll < 0.65:
            rule |= {"severity": "medium", "must": {"contains_regex": pattern}}
            rule["fix"] = {"append_if_missing": rng.choice([" end", "b", "1"])}
        if rng.random() < 0.3:
            rule["applies_when"] = rng.choice(
                [
                    {"contains_regex": random_pattern(rng)},
                    {"not_contains_regex": random_pattern(rng)},
                    {"prompt": {"contains_regex": "cat"}},
                    {"min_words": 3},
                ]
            )
        rules.append(rule)
    return rules


def random_text(rng):
    fragments = rng.choice(
        [FRAGMENTS, FRAGMENTS, FRAGMENTS[:16], FRAGMENTS[:16] + FRAGMENTS[28:38]]
    )
    return "".join(rng.choice(fragments) for _ in range(rng.randint(0, 24)))


def chunks_of(text, rng):
    largest, pieces = rng.choice([1, 2, 5]), []
    while text:
        size = rng.randint(1, largest)
        pieces.append(text[:size])
        text = text[size:]
    return pieces
