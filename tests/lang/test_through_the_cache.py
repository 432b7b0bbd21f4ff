import pytest

from askonce import Cache


@pytest.mark.parametrize(
    ("cached", "asked", "tier"),
    [
        ("How do I enable 2FA?", "Hi, how do i enable 2FA", "normalized"),
        ("How do I enable 2FA?", "How can I turn on 2FA?", "semantic"),
        ("怎么修改登录密码", "登录密码如何更改", "semantic"),
        ("How do I enable 2FA?", "How do I disable 2FA?", None),
        ("怎么开通花呗", "怎么关闭花呗", None),
        ("What is the purpose of a passport?", "What is the purpose of a visa?", None),
        ("介绍黄河", "介绍长江", None),
        ("如何退款", "如何注册", None),
        ("What is 1.5+2", "What is 15-2", None),
        ("How many watts is 10 mW?", "How many watts is 10 MW?", None),
        ("What is 5!", "What is 5", None),
        ("Translate: Thanks, see you", "translate: thanks, see you", None),
    ],
)
def test_the_tier_that_serves(cached, asked, tier):
    with Cache("memory://") as cache:
        cache.put(cached, "The answer.")
        cache.flush()
        assert cache.get(asked).tier == tier
