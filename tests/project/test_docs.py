import re

import pytest

from askonce import Cache
from tests.project.manual import BLOCK, ROOT, Reader, model
from tests.support.upstream import MockUpstream

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("src/**/*.md")])


def name_of(page):
    return str(page.relative_to(ROOT))


def examples():
    """Each recipe starts afresh, as does each other page."""
    for page in PAGES:
        text = page.read_text("utf-8")
        for part in text.split("\n## ") if page.name == "recipes.md" else [text]:
            if BLOCK.search(part):
                title = part.partition("\n")[0].strip("# ")
                yield pytest.param(part, id=f"{name_of(page)}: {title}")


@pytest.mark.parametrize("text", list(examples()))
def test_the_examples_run(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "a-readers-key")
    with MockUpstream(model) as upstream, Reader(upstream.url) as reader:
        reader.follow(text)


def test_a_new_cache_decides_as_the_manual_says():
    page = (ROOT / "docs/matching.md").read_text("utf-8")
    rows = re.findall(r"^\| (.*) \| (.*) \| A (?:(\w+) hit|miss, (.*)) \|$", page, re.M)
    assert rows
    with Cache() as cache:
        for scope, (cached, asked, tier, how_long) in enumerate(rows):
            cache.put(cached, "An answer.", scope=scope)
            cache.flush()
            result = cache.get(asked, scope=scope)
            assert result.tier == (tier or None), asked
            assert (result.cause == "vetoed") == (how_long == "for good"), asked


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
