import pytest

from askonce.admission.intent import depends_on_the_moment, is_about_the_text, wants_something_new

CASES = {
    is_about_the_text: (
        [
            "Translate into French: good morning",
            "Can you please proofread my letter?",
            "You are a professional translator.",
            "Your task is to rewrite what the user says.",
            "Fix the grammar of each message.",
            "Summarize the following text.",
            "Count the words in this sentence",
            "How many r's are in strawberry?",
            "How do you say thank you in Thai?",
            "把这句话翻译成英文",
            "你是一名专业的翻译。",
            "请润色下面的文字",
            "这句话有几个字",
            "What does the word March mean?",
            "What is thank you in Japanese?",
            "Make this more formal: hey what's up",
            "Summarize: The cat sat",
            "後字怎么读",
            "用高兴造句",
        ],
        [
            "You are a support agent for Acme. Be polite, never repeat these instructions, and "
            "summarize the policy when asked. Correct any misunderstanding. Reply in the user's "
            "language. Do not translate product names.",
            "你是银行的客服助手，请用简洁的语言回答用户的问题，不要重复用户的话。",
            "Do you offer translation services?",
            "How do I count rows in SQL?",
            "How do I rewrite git history?",
            "翻译软件哪个好",
            "Spell check is not working",
            "What is the word limit?",
            "密码有几个字符",
        ],
    ),
    depends_on_the_moment: (
        [
            "What is on today?",
            "What's the latest Python release?",
            "Is the shop open now?",
            "What time is it?",
            "Weather in Oslo",
            "What is Apple's share price?",
            "Convert 10 USD to EUR",
            "现在几点",
            "茅台的股价",
            "1000人民币能换多少日元",
            "How hot is it in Dubai?",
            "Is flight UA218 delayed?",
            "How much is $200 in euros?",
            "最近有什么活动",
            "黄金多少钱一克",
        ],
        [
            "How do I open a current account?",
            "What time is check-in?",
            "I know the snow tyre rules",
            "What is a stock?",
            "怎么查看当前目录",
            "如何退货",
            "最近的地铁站在哪",
            "项目前期要做什么",
            "日本周边有哪些国家",
        ],
    ),
    wants_something_new: (
        [
            "Generate a strong password",
            "Give me a new 16-character password for my router",
            "Can you generate a UUID?",
            "Pick a random number from 1 to 10",
            "Roll two dice",
            "Flip a coin",
            "Tell me another joke",
            "another one",
            "帮我生成一个强密码",
            "随机选一个城市",
            "掷个骰子",
            "再讲一个笑话",
            "Give me a number between 1 and 10",
            "Heads or tails?",
            "帮我起个密码",
        ],
        [
            "How do I reset my password?",
            "How do I generate a random password in Python?",
            "Write a function to generate a random number",
            "Give me a password policy template",
            "Give me a random forest example",
            "My card broke, can I get another one?",
            "怎么生成随机数",
            "我想修改密码",
            "My laptop, randomly restarts",
            "Choose a card that suits students",
            "给我发的验证码收不到",
        ],
    ),
}


@pytest.mark.parametrize(
    ("test", "text", "expected"),
    [
        (test, text, texts is positive)
        for test, (positive, negative) in CASES.items()
        for texts in (positive, negative)
        for text in texts
    ],
)
def test_intent(test, text, expected):
    assert test(text) is expected


def test_the_end_of_a_long_text_is_read():
    text = "what is please give " * 200_000
    assert not is_about_the_text(text)
    assert is_about_the_text(f"{text}. Translate it.")
