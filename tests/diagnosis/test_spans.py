"""The pattern that is advised for two prompts."""

import re
from datetime import UTC, datetime

import pytest

from askonce.diagnosis.spans import differing_spans

NOW = datetime(2027, 1, 2, 8, 40, 16, 123456, UTC)
SOON, NEXT_YEAR = NOW.replace(second=47), datetime(2028, 11, 23, 21, 5, 9, 7, UTC)


@pytest.mark.parametrize(
    "write",
    [
        "You help with orders. Current time: {:%Y-%m-%d %H:%M:%S}. Refunds take 14 days.".format,
        "Be brief.\nIt is {:%A, %B %d, %Y at %I:%M:%S %p}\nWe open at 9:00.".format,
        "{:%a %b %d %H:%M:%S %Y} Answer politely.".format,
        lambda time: f'{{"now": "{time.isoformat()}", "days": 14}}',
        lambda time: f"<now>{time.timestamp():.0f}</now> Refunds take 14 days.",
        lambda time: f"你是客服。现在是{time:%Y年%m月%d日 %H:%M:%S} 星期{'六四'[time.year % 2]}。",
    ],
)
def test_one_pattern_covers_any_later_time_and_nothing_else(write):
    [span] = differing_spans(write(NOW), write(SOON))
    rest = re.sub(span.pattern, "", write(NOW))
    assert span.is_time and rest == re.sub(span.pattern, "", write(NEXT_YEAR))
    assert all(kept in rest for kept in ("14", "9:00", "politely", "客服") if kept in write(NOW))


@pytest.mark.parametrize(
    ("template", "one", "other", "pattern"),
    [
        ("Be brief.\nCustomer: {}\nBe kind.", "Ann Lee", "Ann Ray", "Customer: .*"),
        ("You are helping {}. Be kind.", "Ann Lee", "Ann Ray", r"You are helping [^\.\n]*"),
        ("Be kind. Session id={}; be brief", "a81f3c", "a81e77", r"Session id=[^;\n]*"),
        ("你是客服。客户姓名：{}。请简洁。", "王小明", "王小红", r"客户姓名：[^。\n]*"),
        ("Balance: {}", "300", "350", "Balance: .*"),
        ("Key sk-abc123xyz user: {}", "ann@a.com", "ann@b.org", "user: .*"),
    ],
)
def test_a_pattern_holds_the_label_and_never_the_value(template, one, other, pattern):
    assert differing_spans(template.format(one), template.format(other)) == [(pattern, False)]


def test_several_spans_are_found_together():
    prompt = "Customer: {}\nBe brief.\nTime: {}".format
    spans = differing_spans(prompt("Ann", "9:05"), prompt("Bo", "10:15"))
    assert spans == [("Customer: .*", False), (r"Time: \d+:\d+", True)]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Translate into French.", "Summarise the text."),
        ("Be brief.", "Be brief.\nAnswer in German."),
        ("", "Be brief."),
        ("Context: " + "alpha " * 99, "Context: " + "beta " * 99),
    ],
)
def test_other_instructions_get_no_pattern(one, other):
    assert differing_spans(one, other) == differing_spans(other, one) == []
