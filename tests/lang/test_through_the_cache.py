import pytest

from askonce import Cache

LOOP = "Why is my Python loop so slow?\nfor i in range(3):\n    x = i\n{}print(x)"
YAML = "Is this valid?\nserver:\n host: a\n{}port: 80"


@pytest.fixture(scope="module")
def by_rule():
    with Cache("memory://") as cache:
        yield cache


@pytest.fixture(scope="module")
def by_threshold():
    with Cache("memory://", threshold=0.8) as cache:
        yield cache


def served(cache, cached, asked):
    scope = f"{cached}|{asked}"
    cache.put(cached, "The answer.", scope=scope)
    cache.flush()
    return cache.get(asked, scope=scope)


@pytest.mark.parametrize(
    ("cached", "asked", "tier"),
    [
        ("How do I enable 2FA?", "Hi, how do i enable 2FA", "normalized"),
        ("How do I set up the VPN?", "How do I set up the vpn?", "normalized"),
        ("How do I enable 2FA?", "How can I turn on 2FA?", "semantic"),
        ("怎么修改登录密码", "登录密码如何更改", "semantic"),
        ("¿Cómo cancelo mi pedido?", "Cómo cancelo mi pedido", "semantic"),
        ("أين طلبي؟", "أين طلبي", "semantic"),
        ("How do I enable 2FA?", "How do I disable 2FA?", None),
        ("怎么开通花呗", "怎么关闭花呗", None),
        ("What is the purpose of a passport?", "What is the purpose of a visa?", None),
        ("介绍黄河", "介绍长江", None),
        ("如何退款", "如何注册", None),
        ("What is 1.5+2", "What is 15-2", None),
        ("How many watts is 10 mW?", "How many watts is 10 MW?", None),
        ("What is 5!", "What is 5", None),
        ("Translate: Thanks, see you", "translate: thanks, see you", None),
        (LOOP.format("    "), LOOP.format(""), None),
        (YAML.format(" "), YAML.format(""), None),
        ("月薪两三万要交多少税", "月薪23万要交多少税", None),
        ("I'm being evicted, what are my rights?", "I'm evicting, what are my rights?", None),
        ("Wo kann ich Sie erreichen?", "Wo kann ich sie erreichen?", None),
        ("What is REST?", "What is rest?", None),
        ("changing to gold account", "edit gold account", None),
    ],
)
def test_the_tier_that_serves(by_rule, cached, asked, tier):
    assert served(by_rule, cached, asked).tier == tier


@pytest.mark.parametrize(
    ("cached", "asked"),
    [
        ("Why is my order complete?", "Why is my order incomplete?"),
        (
            "How do I list a product in my online shop?",
            "How do I delist a product in my online shop?",
        ),
        ("How do I select all rows?", "How do I deselect all rows?"),
        ("Is this connection secure?", "Is this connection insecure?"),
        ("Should I continue the medication?", "Should I discontinue the medication?"),
        ("Is this chemical harmful to dogs?", "Is this chemical harmless to dogs?"),
        ("I was overcharged on my last bill", "I was undercharged on my last bill"),
        ("Do you sell wired headphones?", "Do you sell wireless headphones?"),
        ("这样做合法吗", "这样做非法吗"),
        ("这个合同有效吗", "这个合同无效吗"),
        ("怎么给账户加仓", "怎么给账户减仓"),
        ("Warum funktioniert meine Karte?", "Warum funktioniert meine Karte nicht?"),
        ("¿Está abierta la tienda el lunes?", "¿Está abierta la tienda el martes?"),
        (LOOP.format("    "), LOOP.format("")),
    ],
)
def test_a_fixed_threshold_is_overruled(by_threshold, cached, asked):
    assert served(by_threshold, cached, asked).cause == "vetoed"


def test_a_fixed_threshold_serves_loose_rewordings(by_threshold):
    assert served(by_threshold, "How do I reset my password?", "I need a password reset").hit
