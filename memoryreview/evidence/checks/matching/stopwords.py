"""Removes words that carry no topic: function words, and the words of advice that would suit any task."""

import re

from memoryreview.evidence.checks.matching.patterns import HAN
from memoryreview.lib.text.terms import fold, stem, terms

_GRAMMAR = """
a an and are as at be by for from in is it of on or s that the this to was were with i me my mine we our us
you your he him his she her they them their its itself yourself am been being do does did done doing don doesn
didn isn t d ll m re ve have has had will would shall should can could may might must not no nor but if when
whenever then than so such these those there here what whatever which who whom whose how why where while
because about above after again against all any before below between both during each either every few further
into just more most much many once only other another out over own same some too under until up down very also
well yet still even ever never always often usually sometimes rather instead without within through throughout
across along among via per off upon please hi hello thanks thank user customer client person people someone
everyone anyone one really quite now like unless whether
"""
_ADVICE = """
able accordingly accurate accuracy achieve act action actively adapt adaptable adequate adjust advance advice
agent ahead aim alert align analyse analysis analyze angle answer anticipate anything apply applicable
approach appropriate arise ask aspect assess assist assistant assume assumption attempt attention attentive
available avoid aware bad balance based basic begin behave benefit best better big break bring broad calm care
careful case cause caution cautious certain challenge change check choice choose circumstance clarify clarity
clear come common communicate communication complete complex comprehensive concern concise condition confirm
consequence consider consideration consistent constant context continue continuous conversation correct course
courteous critical crucial deal decide decision deep deliver depend desired detail determine different
difficult diligent diligence double due early easy edge effective efficient efficiency effort else empathy
empathetic end enough ensure error essential evaluate everything exceed excellent execute execution exercise
expect expectation experience extra eye factor fail failure fast feedback final find finish first fit fix
flexible focus follow forward friendly full fully future gather general get give go goal good great guideline
habit handle happen happy hard haste hasty help helpful high holistic idea identify important improve
improvement information input insight interaction issue job jump judge judgement judgment keep key kind kindly
know knowledge last later learn lesson level listen logical look made maintain make manage manageable manner
matter maximize meet method methodical meticulous mind mindful minimize miss mistake move necessary need new
next objective occur offer open optimal optimise optimize option organize organized outcome output overall
overlook pace part past patience patient pay perform performance picture piece plan point polite positive
possible possibility potential practice precise prepare prevent principle prioritise prioritize priority
proactive problem procedure proceed process produce professional progress prompt proper provide put quality
question quick read reason reasonable reflect regular relevant reliable remain remember repeat reply request
require requirement resolve resource respect respectful respond response responsible result review right
rigorous risk robust rule rush safe satisfaction satisfy scenario see seek seem sense sensible serious serve
service simple situation skill slow small smaller smart smooth solid solution solve something sound specific
standard start stay step strategy strategic strive structure stuff succeed success successful suit suitable
support sure systematic tailor take task thing think thorough thought thoughtful time timely tool top treat
try turn twice type unclear understand unexpected unnecessary use useful usual valid validate value various
verify watch way weigh wise work worth wrong conclusion fundamental generic instruction lead little lot less
mean overcome regardless want leverage investigate root trade offs tradeoff iterate reach clean input
transformation derive attribute policy escalate alternative explore experiment refine revise rethink
reconsider revisit examine inspect monitor observe notice recognize underlying core nature scope intent
intention purpose perspective viewpoint view point idea concept pattern structure logic strength weakness pro
con cost impact implication obstacle setback pitfall trouble difficulty complexity uncertainty doubt ambiguity
ambiguous confusion guess oversight slip persist persevere give quit trust instinct intuition rely build
foster rapport relationship empathize engage acknowledge tone style language explain describe summarize share
show demonstrate enhance boost increase reduce streamline simplify decompose divide subtask component piece
stage phase progress track establish define set implement employ utilize adopt embrace cultivate develop
create craft write say speak tell feel put leave let call lose hold stick stop pause breath moment rush hurry
ready earlier previous prior later similar future real true overall whole entire single multiple several
various wide range variety kind sort number amount lot bit far long short high low great poor worse worst
excellence accuracy correctness consistency safety speed cautiously mile beyond guidance protocol convention
criteria constraint condition context detail data fact evidence source material content accomplish fulfil
fulfill satisfy tackle cope navigate deliver submit finalize conclude recheck reread retry smart honest
transparent transparency humble curious kindness courtesy confident confidence expert expertise calm neat tidy
stakeholder team others collaborate cooperate adhere comply align strike match meet modify update depending
seem turn figure closely nothing anything everything wrong maintainable engineering quality elegant robust
read fallback contingency proper properly golden vital matter success win value valued care heard understood
human touch positive attitude mindset open-minded hand handy head mind heart ground extra above wheel reinvent
shortcut corner cut surprise prepared worst hope try harder grow growth adapt evolve lesson wisdom wise
smartly sensibly knowledge inform informed educated gut sanity holistically broad narrow bigger sub subproblem
chunk bite little easier hard tough tricky stuck blocked struggle attention concentrate distract distraction
priority urgent act acting jumping dive diving straight rushing deliberate evaluate compare alternatives
variant direction course tactic technique usually typical normal ordinary everyday respective corresponding
according given provided essential needed recommended preferred ideal perfect pick organise generalise
generalize prioritise summarise recognise utilise optimise minimise maximise finalise emphasize emphasise
truly ensure guarantee expected acceptable satisfactory meaningful insight abstract back bogged
"""
_GRAMMAR_ZH = """
用户 客户 顾客 对方 我们 你们 他们 自己 这个 那个 这些 那些 一个 一些 一下 可以 应该 应当 需要 必须 如果 因为
所以 但是 而且 并且 以及 或者 然后 已经 之前 之后 时候 进行 所有 任何 每个 每次 各种 不要 总是 始终 一定 务必
非常 什么 怎么 你好 您好 谢谢 麻烦
"""
_ADVICE_ZH = """
认真 仔细 细心 小心 谨慎 耐心 用心 注意 留意 关注 重视 注重 保持 确保 保证 尽量 尽力 尽可能 尽快 努力 积极
主动 及时 灵活 合理 适当 恰当 妥善 合适 正确 准确 清晰 清楚 明确 全面 充分 深入 有效 高效 效率 质量 优质 良好
专业 友好 礼貌 热情 态度 处理 解决 完成 执行 应对 对待 采取 采用 使用 选择 提供 给出 做出 作出 提高 提升 改进
改善 优化 调整 避免 防止 减少 思考 考虑 分析 理解 了解 判断 评估 检查 核对 确认 验证 总结 反思 学习 吸取 积累
遵循 遵守 按照 根据 结合 依据 满足 沟通 交流 倾听 回答 回复 回应 帮助 服务 问题 任务 工作 事情 情况 情形 场景
场合 状况 需求 要求 请求 目标 结果 效果 方法 方式 办法 方案 策略 措施 步骤 流程 过程 细节 信息 内容 因素 方面
经验 教训 错误 失误 出错 犯错 风险 原则 规则 实践 标准 体验 满意 最佳 最好 最优 具体 实际 相关 重要 关键 必要
复杂 简单 通用 一般 普遍 适用 不同 不断 持续 随时 时刻 永远 一切 遇到 出现 发生 面对 开始 行动 决定 决策 计划
规划 准备 提前 事先 逐步 一步 循序渐进 随机应变 三思而后行 三思 酌情 因地制宜 精益求精 举一反三 冷静 整体 全局
大局 上下文 工具 操作 答案 输出 成功 失败 可能 能力 水平 常识 严谨 周全 细致 负责 着急 急于 马虎 粗心 草率
结论 环节 类似 同样 以后 下次 做事 做到 做好 权衡 利弊 综合 系统性 思路 角度 心态 顺利 到位 记得 记住 争取
力求 追求 得当 稳妥 变通 条理 感受 中心 首位 东西 某些 地 得 拆分 分解 逐一 困难 放弃 尝试 规定 办理 上级 请示
弄清 动手 复查 立场 坚持 挑战 障碍 原因 根本 本质 核心 重点 主次 优先 轻重 缓急 先后 顺序 逻辑 结构 简洁 明了
易懂 表达 语气 措辞 真诚 诚恳 尊重 信任 关系 换位 体谅 贴心 周到 期望 期待 预期 超出 价值 意图 真正 真实 背景
前提 条件 资源 利用 善用 发挥 借鉴 参考 探索 创新 迭代 完善 进步 成长 变化 适应 应变 异常 意外 潜在 隐患 疏漏
遗漏 忽视 盲目 轻易 随意 贸然 假设 猜测 反复 再三 多次 审视 观察 收集 掌握 把握 平衡 兼顾 统筹 安排 合适 相应
对应 规范 正规 一致 稳定 可靠 安全 完整 完美 达到 达成 实现 取得 获得 适时 必要 通常 常见 特殊 差异 区别
因人而异 对症下药 养成 习惯 反馈 意见 建议 协作 配合 输入 转换 属性 深思熟虑 仔仔细细 认认真真 一点 几种 遇事
漂亮 办好 站在 温度 加以 明白 到底 想要 找到 找出 寻找 查明 可读性 可维护性 一概而论 凡事 多加 用户至上
设身处地 将心比心 着想 脚踏实地 全力以赴 尽心 尽责 虚心 请教 温暖 温和 亲切 和蔼 微笑 舒服 放心 开心 高兴 感到
觉得 信息量 有的放矢 有条不紊 按部就班 事半功倍 未雨绸缪 留有余地 见机行事 因势利导 恰到好处 实事求是 大胆
果断 沉着 慌张 慌 急 盲从 死板 僵化 教条 途径 手段 技巧 诀窍 道理 规律 现有 已有 手头 各类 多种 多方 层面 维度
程度 地方 部分 局部 难题 小问题 搞清 搞懂 弄懂 读懂 领会 吃透 想清楚 从而 进而 以便 才能 这样 如何 怎样 为什么
同时 首先 其次 最后 最终 更加 越 换 找 弄 办 搞 符合 善于 擅长 学会 懂得 力争 切实 有序 有力 大力 加强 增强
强化 落实 推进 促进
"""
_GRAMMAR_CHARACTERS = (
    "的了着过是在有和与及或并而且但就都也还又再很更最太要会能应该把被给对向从为以于之其"
    "这那我你您他她它们个些不没请吗呢吧啊时前后中上下"
)
_ADVICE_CHARACTERS = "做好多想看先让使每各种一事人去来到出些点次可需当视按别勿才地得所等凡步少够"


def _any_of(words: str, characters: str) -> re.Pattern[str]:
    return re.compile("|".join([*sorted(words.split(), key=len, reverse=True), f"[{characters}]"]))


GRAMMAR = frozenset(map(stem, _GRAMMAR.split()))
GENERIC = GRAMMAR | frozenset(map(stem, _ADVICE.split()))
_NO_TOPIC_ZH = _any_of(_GRAMMAR_ZH, _GRAMMAR_CHARACTERS)
_GENERIC_ZH = _any_of(_GRAMMAR_ZH + _ADVICE_ZH, _GRAMMAR_CHARACTERS + _ADVICE_CHARACTERS)
_ABSTRACT = frozenset(_ADVICE_ZH + _GRAMMAR_ZH)
_MANNER = re.compile(
    r"\b[a-z]{3,20}(?:(?<![pib])ly|ably|ily(?<!family)|ful|ness|ous|(?<!t)able|ible|ive(?<!archive))\b"
)
_HAN_RUN = re.compile(f"[{HAN}]+")
_ONE_HAN = re.compile(f"[{HAN}]")
_TWO_HAN = re.compile(f"[{HAN}]{{2}}")


def content_words(text: str) -> set[str]:
    """Return the stems and Chinese characters of a text, without function words."""
    return {term for term in terms(_NO_TOPIC_ZH.sub(" ", text)) if not _TWO_HAN.match(term)} - GRAMMAR


def topic_words(text: str) -> set[str]:
    """Return the content words that could distinguish one kind of task from another."""
    found = terms(_GENERIC_ZH.sub(" ", fold(text)))
    return {term for term in found if not _TWO_HAN.match(term)} - GENERIC


def concrete_words(text: str) -> set[str]:
    """Return the topic words that name something, without words of manner and quality.

    No list of such words is complete, so they are also recognized by their endings or their characters.
    """
    left = _GENERIC_ZH.sub(" ", _MANNER.sub(" ", fold(text)))
    return topic_words(_HAN_RUN.sub(lambda run: " " if set(run[0]) <= _ABSTRACT else run[0], left))


def word_count(words: set[str]) -> float:
    """Return the approximate number of words, counting two Chinese characters as one."""
    return sum(0.5 if _ONE_HAN.match(word) else 1 for word in words)
