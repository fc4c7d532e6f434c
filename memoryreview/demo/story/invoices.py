"""A family that works in Chinese: which desk issues an invoice depends on the warehouse."""

from itertools import cycle

from memoryreview.demo.builder import CHINESE_AGENT, Chat, DemoBuilder, Question

FAMILY = "发票"
INSTRUCTIONS = "你为家居店分派开发票的请求。只回答一个词：红组、蓝组或绿组。"
DESKS = {"上海": "绿组", "成都": "红组", "广州": "蓝组"}

SOURCES = [
    Chat(
        "invoice-sofa",
        21,
        ["仓库：上海。上周买的沙发能开公司抬头的发票吗？", "绿组"],
        feedback="对，上海仓的发票归绿组。",
        quote="仓库：上海",
    ),
    Chat(
        "invoice-cooker",
        15,
        ["仓库：成都。电饭煲收到了，箱子里没有发票。", "红组"],
        feedback="对，成都仓的发票归红组。",
        quote="仓库：成都",
    ),
    Chat(
        "invoice-curtains",
        7,
        ["仓库：广州。报销要用，麻烦补开窗帘的发票。", "蓝组"],
        feedback="对，广州仓的发票归蓝组。",
        quote="仓库：广州",
    ),
]
RULE = {
    "text": "发票请求按仓库分派。上海：绿组。成都：红组。广州：蓝组。",
    "applies_when": "顾客要开发票，且写明了仓库。",
    "confidence": 0.8,
    "rationale": "三次请求都按发货仓库分派，与商品无关。",
}

_REQUESTS = [
    "台灯请开发票。",
    "我要地毯的发票。",
    "书架的发票丢了。",
    "请补开水壶的发票。",
    "餐桌能开发票吗？",
    "枕头没有发票。",
    "镜子的发票抬头错了。",
    "请给茶具开发票。",
    "床垫要电子发票。",
    "衣柜的发票还没到。",
]
QUESTIONS = [
    Question(f"仓库：{city}。{request}", DESKS[city], city) for request, city in zip(_REQUESTS, cycle(DESKS))
]


def build(demo: DemoBuilder) -> None:
    demo.open_family(FAMILY, "把开发票的请求分派给对应的小组。")
    # The model ends a Chinese answer with a full stop.
    demo.enable_replays(FAMILY, INSTRUCTIONS, QUESTIONS, grader="contains")
    demo.record(FAMILY, SOURCES, by=CHINESE_AGENT)
    demo.propose("invoice-by-warehouse", FAMILY, SOURCES, RULE, by=CHINESE_AGENT)
