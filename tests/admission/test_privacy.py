import pytest

from askonce.admission.privacy import holds_secret, is_private_message

RANDOM = "q7Zr4Lm9Tb2Vw8Kd3Hs6Yc1Nf5Gj0PaE2uXo"

SECRETS = [
    f"Why is sk-proj-{RANDOM} refused?",
    f"我的密钥是sk-{RANDOM}，为什么报错",
    f"token ghp_{RANDOM}",
    "AKIA" + "Q7ZR4LM9TB2VW8KD",
    f"Authorization: Bearer {RANDOM}",
    f'api_key = "{RANDOM}"',
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
    "-----BEGIN RSA PRIVATE" + f" KEY-----\n{RANDOM}",
    "postgres://admin:tr0ub4dor@db.internal/shop",
    "My password is hunter2",
    "my password is swordfish, why can't I log in",
    "Here is a strong password: **xK9#mP2$vL7q**",
    "Your new password is:\n\n```\nxK9#mP2$vL7q\n```",
    "Change my password to Summer2024!",
    "我的密码是ａｂｃ１２３４５",
    "My PIN is 4821",
    "Seed phrase: " + "olive piano quiz robot " * 3,
    "curl -u deploy:Tr0ub4dor https://example.com",
    "验证码是482913",
    "The OTP I got is 482913",
    f"my api key {RANDOM} is refused",
    f"AccountKey={RANDOM}==",
    "身份证11010519491231002X",
    "SSN 078-05-1120",
    "Charge 4111 1111 1111 1111 please",
    "4242424242424242",
    "Amex 3782 822463 10005",
    "Send it to GB82 WEST 1234 5698 7654 32",
]
PERSONAL = [
    "Write to jane.doe+shop@example.com",
    "我的邮箱是ｗａｎｇ＠ｑｑ．ｃｏｍ",
    "我的手机号13812345678能改吗",
    "电话１３８ １２３４ ５６７８",
    "座机010-88886666",
    "Call +44 20 7946 0958",
    "I'm on (415) 555-0132.",
    "It is 415-555-0132",
    "It is 415 555 0132",
    "My phone number is 4155550132",
    "My passport number is E12345678",
    "卡号6222021234567890123",
    "My account number is 12345678",
    "Please update my number to 4155550132",
    "我的QQ号是123456789",
    "My date of birth is 12/03/1985",
    "I live at 42 Baker Street",
    "我住在朝阳区建国路88号",
]
ORDINARY = [
    "Where is order 20240518007?",
    "Where is order 4111111111111112?",
    "订单号2024051800712345678到哪了",
    "Where is order #13812345678?",
    "Order 112-4567890-1234567 is late",
    "Is 0.4111111111111111 close to 37/90?",
    "What is 1000000000 + 2500000000?",
    "Convert 1700000000000 to a date",
    "What happened on 2024-05-18 at 10:30?",
    "Ping 192.168.100.1000",
    "npm install react@18.2.0",
    "git clone git@github.com:user/repo.git",
    "How do I reset my password?",
    "My password is not working",
    "My password is incorrect.",
    "The password is case-sensitive.",
    "Password: required",
    "密码是多少位",
    "Is 1-800-555-0199 your support line?",
    "信用卡100000额度怎么申请",
    "iphone 15 128 256 512 price",
    "密码是6位还是8位",
    "How does sk-learn-style-cross-validation work?",
    'client = OpenAI(api_key="sk-your-api-key-here")',
    "export OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx",
    'password = os.environ["DB_PASSWORD2"]',
    "token = get_oauth2_token(user)",
    "postgres://user:password@localhost/db",
    "Authorization: Bearer YOUR_ACCESS_TOKEN",
    "a lone surrogate \ud800",
]


@pytest.mark.parametrize("text", SECRETS)
def test_a_secret_is_found_in_requests_and_replies(text):
    assert holds_secret(text)
    assert is_private_message(text)


@pytest.mark.parametrize("text", PERSONAL)
def test_contact_details_are_personal_but_no_secret(text):
    assert is_private_message(text)
    assert not holds_secret(text)


@pytest.mark.parametrize("text", ORDINARY, ids=ascii)
def test_figures_and_placeholders_pass(text):
    assert not is_private_message(text)


@pytest.mark.parametrize("filler", ["a", "1", "a.", "1 ", "password ", "汉，"])
def test_the_end_of_a_long_text_is_read(filler):
    text = filler * 1_000_000
    assert not holds_secret(text)
    assert is_private_message(f"{text} jane@example.com")


def test_a_flood_of_near_misses_is_not_cached():
    assert not is_private_message("4111111111111112 and " * 100)
    assert is_private_message("4111111111111112 and " * 20_000)
