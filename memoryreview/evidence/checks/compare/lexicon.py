"""The English and Chinese vocabulary: synonyms, opposites, grammar words, units and numbers.

An underscore joins the words of a phrase.
"""

# One meaning a line, named by its first word. After a bar come the words for its opposite.
MEANINGS = """
like love enjoy fond keen adore fan prefer preference preferred favor favour want wish 喜欢 喜爱 爱 偏好 \
偏爱 热爱 钟爱 爱好 希望 想要 倾向 愿意 | dislike hate detest loathe can't_stand cannot_stand 讨厌 受不了 \
厌恶 反感 不爱
allow permit allowed_to acceptable okay 允许 准许 | forbid forbidden prohibit ban disallow 禁止 严禁
approve approval sign-off sign_off signs_off signed_off authorize authorise accept grant 批准 审批 同意 核准 \
签字 接受 审核 | reject deny decline refuse 拒绝 驳回
enable turn_on turned_on switch_on activate 启用 开启 打开 | disable turn_off turned_off switch_off \
deactivate 禁用 关闭 关掉 停用
include attach add append 包含 包括 附上 添加 加上 附带 带上 | exclude omit leave_out strip 排除 省略
keep retain preserve kept 保留 保持 | delete remove erase purge discard drop wipe 删除 移除 删掉 清除 丢弃 \
去掉
increase raise 增加 提高 调高 上调 增大 | decrease reduce lower 减少 降低 调低 下调 减小
long lengthy detailed verbose thorough elaborate 详细 详尽 冗长 长 | short brief concise terse succinct \
briefly 简短 简洁 简明 精简 简要 短
large big huge 大 | small little tiny 小
high 高 | low 低
fast quick rapid 快速 快 | slow 缓慢 慢
early 早 | late 晚
hot warm 热 | cold iced chilled 冷 冰
formal 正式 | informal casual 随意 口语化
public 公开 | private confidential 私有 私密 保密
automatic automatically auto 自动 | manual manually by_hand 手动 人工 手工
succeed success successful pass 成功 | fail failure error 失败 出错 报错 错误 没通过 未通过 不通过
safe secure 安全 | unsafe dangerous risky insecure 危险
valid 有效 | invalid 无效
required mandatory compulsory 必填 必选 | optional 可选 选填
open 开放 营业 开门 | close shut 关门 歇业
show display reveal disclose expose 显示 展示 透露 泄露 | hide conceal mask 隐藏
start begin launch 开始 启动 | end finish 结束
ascending 升序 | descending 降序
dark 深色 暗色 | light 浅色 亮色
cheap inexpensive 便宜 | expensive costly pricey 昂贵 贵
new 新 | old 旧 老
internal 内部 | external 外部
domestic 国内 境内 | international overseas abroad 国际 境外 海外 国外
online 线上 在线 | offline 线下 离线
sync synchronous 同步 | async asynchronous 异步
maximum max largest biggest highest longest 最大 最高 最长 | minimum min smallest lowest shortest 最小 最低 \
最短
newest latest most_recent 最新 | oldest earliest 最早 最旧
first 第一 | last 最后
present exist available 存在 可用 | missing absent unavailable 缺失 缺少
good well 好 | bad poor 差
true | false
easy simple 简单 容易 | hard difficult complex 困难 复杂
married 已婚 | unmarried 未婚 单身
roundup round_up 向上取整 | round_down 向下取整
paying pay_for charged chargeable 收取 付费 | free free_of_charge complimentary 免费 免
check-in checkin 入住
check-out checkout 退房
uppercase upper_case 大写 | lowercase lower_case 小写
eligible qualify entitled 有资格 | ineligible
lock 锁定 | unlock 解锁
indoor indoors inside 室内 | outdoor outdoors outside 户外 室外
parallel concurrently 并行 | sequential sequentially serially one_at_a_time 串行
quiet 安静 | noisy loud 吵闹 嘈杂
same identical 相同 一样 | different 不同
over above exceed more_than greater_than larger_than longer_than higher_than beyond at_least upwards_of 超过 \
heavier_than older_than 大于 高于 以上 及以上 超出 多于 至少 | under below less_than fewer_than smaller_than \
shorter_than lower_than lighter_than younger_than within 及以下 未满 \
at_most up_to 低于 小于 以下 少于 以内 之内 不足 不够 不到 最多 至多 不满
check verify confirm validate inspect double-check verification confirmation validation 检查 核对 核实 确认 \
验证 校验 核验 查验
ask request inquire 询问 问 请求 索要 索取
tell inform notify alert notification warn 告知 通知 告诉 提醒
reply answer response respond 回复 回答 答复 回应
send sent dispatch 发送 寄送 发给 发出 发
contact reach contacted get_in_touch 联系 联络 沟通
customer client shopper buyer 客户 顾客 买家 客人
manager report_to supervisor boss 经理 主管 上级 领导
escalate hand_off hand_over transfer forward route 转交 转给 上报 转接 移交 交给 交由
refund reimburse money_back reimbursement 退款 退钱 退费
buy purchase bought 购买 买 采购
book reserve reservation 预订 预定 预约 订
change modify alter edit update amend adjust modification 修改 更改 变更 改动 更新 调整 改
cancel cancellation call_off 取消 撤销
create generate build built 创建 生成 新建 建立
run execute ran invoke 运行 执行 跑
deploy release deployment roll_out rollout publish 部署 发布 上线
retry try_again reattempt rerun re-run 重试 再试 重跑 重新跑 重新运行
restart reboot 重启 重新启动
fetch retrieve obtain 获取 拉取 取得
search look look_up look_for find locate query lookup 搜索 查找 查询 检索 寻找 查
choose select pick chosen 选择 挑选 选用 选
save store persist 保存 存储 存放 储存
backup back_up backed_up snapshot 备份
fix repair mend resolve 修复 解决
write wrote written compose draft 撰写 编写 写
put place 放置 放入 放
live reside based home resident 居住 住在 定居 家在 住
work employed job employer employee 工作 任职 就职 上班 供职
food dish meal cuisine 食物 菜肴 饭菜 菜 饮食
spicy 辣味 辛辣 辣
allergic allergy 过敏 | 不过敏
expire expiry expiration 过期 到期 失效 | 不过期
log logging 日志
print output 打印 输出
page paginate pagination 分页 翻页
phone_number mobile_number 手机号 手机号码 电话号码
address 地址 住址
explain explanation describe 解释 说明
suggest recommend advise advice propose 建议 推荐
help assist 帮助 协助
apologize apologise apology sorry 道歉 致歉 歉意
pay payment paid 支付 付款
compute calculate 计算
loop iterate 循环 遍历
id identifier identity 编号
split divide break_up 拆分 分割
combine merge join 合并
clean wash rinse 清洗 清理
assume guess presume 假设 猜测 猜
user_name username 用户名
speak spoke talk 讲 说
bullet bullet_point 要点
sit seat 座位 位置 坐
doctor physician 医生 大夫 医师
medicine medication drug 药物 药品 药
child kid children 孩子 儿童 小孩
meeting 会议 开会
email e-mail mail 电子邮件 邮件 邮箱
phone telephone call 电话 致电 打电话 来电
sms text_message 短信
photo picture image photograph 照片 图片
document doc documentation 文档
folder directory 文件夹 目录
database db 数据库
production prod 生产环境 生产 正式环境
repository repo 代码库
configuration config setting 配置 设置
login log_in sign_in authenticate authentication logging_in 登录 登陆 认证
pull_request pr prs merge_request 合并请求
price cost fee charge 价格 费用 收费
item product goods merchandise 商品 物品 产品 货物
damaged broken broke defective faulty 损坏 破损
deliver delivery ship shipment 配送 发货 送货 快递
parcel package 包裹
limit cap ceiling capped 上限 限制 限额
problem issue trouble 问题
immediately right_away at_once straight_away promptly instantly 立即 马上 立刻 第一时间
wait pause 等待 等候 稍等 等一会
use utilize employ usage rely 使用 采用 用
car vehicle automobile 汽车 车辆
flight fly plane flew 航班 飞机 航空
trip travel journey 旅行 出行 旅游
hike 爬山 登山 徒步
exercise work_out works_out workout 锻炼 健身 运动
film movie 电影 影片
colleague coworker teammate 同事
summary summarize summarise recap 总结 摘要
favourite favorite 最喜欢 最爱
default 默认
name named called 名字 名叫 叫
born birthday 出生 生日
promise guarantee 承诺 保证
seller merchant vendor 商家 卖家
ahead in_advance beforehand 提前 事先
wifi wi-fi 无线网
plan intend 打算 计划
discount 折扣 打折
complain complaint 投诉 抱怨
resign 辞职 离职 跳槽 换工作
own owns 拥有 养
install installation 安装
receipt 收据 小票
invoice bill 发票 账单
replace replacement exchange swap 更换 换货
precise exact accurate 准确 精确
compress zip 压缩
lockfile lock_file 锁文件
cut slice chop carve 切
thaw defrost 解冻
fridge refrigerator 冰箱
juice juicy
"""

# Each line holds values of one attribute, so that having one means not having another.
VALUES = """
monday/周一/星期一 tuesday/周二/星期二 wednesday/周三/星期三 thursday/周四/星期四 friday/周五/星期五 \
saturday/周六/星期六 sunday/周日/星期日/星期天/周天
weekday/workday/工作日/平日 weekend/周末 holiday/节假日/假日
january february march april june july august september october november december
morning/早上/上午/早晨/清晨 afternoon/下午 evening/night/晚上/夜间/夜里/傍晚 noon/中午
hourly daily/every_day/each_day/每天/每日 weekly/every_week/each_week/每星期 \
monthly/every_month/each_month/每月/每个月 quarterly/每季度 yearly/annual/annually/every_year/每年
summer/夏天/夏季 winter/冬天/冬季 autumn/秋天/秋季 spring/春天/春季
red/红色 blue/蓝色 green/绿色 yellow/黄色 black/黑色 white/白色 purple/紫色 orange/橙色 pink/粉色 \
grey/gray/灰色
english/英文/英语 chinese/mandarin/中文/汉语/普通话 french/法语 german/德语 spanish/西班牙语 \
japanese/日语/日文 粤语/cantonese
window/靠窗 aisle/靠过道/过道/靠走道
economy/经济舱 business_class/商务舱 first_class/头等舱
metric/公制 imperial/英制
celsius/摄氏度/摄氏 fahrenheit/华氏度/华氏
npm yarn pnpm bun
pip poetry conda uv
json xml yaml csv pdf
tab/制表符 space/空格
left/左 right/右
production/生产环境 staging/预发环境/预发布环境/预发 development/dev/开发环境 sandbox/测试环境/沙箱
email/邮件 phone/电话 sms/短信 微信/wechat 钉钉 飞书 slack
cash/现金 original_payment_method/original_card/原路 credit_card/信用卡 支付宝/alipay \
voucher/coupon/store_credit/余额/代金券/优惠券
vegetarian/素食/吃素 vegan/纯素 pescatarian
北京/beijing 上海/shanghai 广州 深圳 杭州 成都 南京 武汉 西安 重庆 天津 苏州 厦门 长沙 青岛 香港 台北
"""

# Function words, by their role in a sentence.
GRAMMAR = {
    "not": """not no non never none neither nor cannot avoid avoiding avoids refrain skip skips skipping
        skipped stop stops stopped quit no_longer no_need unnecessary nothing nobody unable ignore bypass
        waive waives waived 免收 免除 不 没 没有 别 勿 未 无 非 不要 不能 不得 不可 不可以 不用 不必 不再 不应
        不应该 不需要 不会 无需 无须 无法 切勿 请勿 避免 跳过 绝不 从不 停止 忽略 不准 不许""",
    "rather": "instead_of rather_than as_opposed_to in_place_of than 而不是 而非 胜过 而不用 优于",
    "otherwise": "otherwise else 否则 不然",
    "without": "without 未经",
    "unless": "unless except excluding apart_from other_than 除非 除了",
    "excepted": "除外 例外 以外 之外",
    "if": """if when whenever once provided provided_that as_long_as in_case while where 如果 若 假如 要是
        一旦 当 只要 只有 仅当 如遇 遇到 凡是 对于""",
    "ifs": "时 的时候 的话 的情况下 情况下 期间",
    "only": "only solely exclusively 仅 只 仅限 只能",
    "for": "for during 针对",
    "before": "before prior_to ahead_of",
    "until": "until till",
    "after": "after",
    "befores": "之前 以前 前",
    "then": "then afterwards followed_by 之后 以后 后 然后 再 随后 接着",
    "so": "就 则 才 那么",
    "and": "and or 和 或 或者 并 并且 以及 与 且",
    "but": "but however whereas although though instead 但 但是 不过 而 而是 所以",
    "because": """because since so so_that which to_avoid to_prevent to_ensure in_order_to 因为 以免 以便 以防
        防止 为了""",
    "is": "is are was were be 是 为",
}

FILLERS = """a an the this that these those it its of on in at to by from with as into onto about via through
    per he she they them their his her him i we you your our my me us user users user's been being am do does
    did done has have had having will would shall should must can could may might need needs needed require
    requires ought always please make makes making sure ensure ensuring remember also just very really quite
    any all every each some there here up out get gets got getting go goes going take takes taking give gives
    given giving provide provides who whom what how whether such both either usually regularly often generally
    typically again currently now still already tends tend try way one ones own too much more most lot
    strongly directly set sets not_only e.g i.e etc eat eats eating 的 了 地 得 着 过 在 把 被 将 给 对 向 从
    到 于 以 也 都 还 又 很 太 更 最 会 要 应 需 能 可 请 先 有 个 这 那 其 该 此 之 他 她 它 我 你 们 吗 呢
    吧 所 等 上 里 中 来 去 做 吃 由 让 按 用户 应该 应当 必须 需要 可以 务必 一定 总是 始终 一律 非常 特别
    十分 比较 通常 一般 平时 目前 现在 已经 进行 所有 任何 每次 一个 一下 一些 记得 确保 通过 不仅 不但 是否
    直接 当前 首先 提供 作为 经过 每 probably likely maybe perhaps possibly seem seems appears apparently
    anyone someone 可能 似乎 好像 大概率 也许 看起来 即可 片刻 一遍 设为 设置为"""

# Chinese words that hold a grammar word or a number without meaning it.
WHOLE_WORDS = """无理由 无条件 理由 未来 无线 无论 不管 不错 不断 不少 别人 别的 级别 类别 区别 识别 性别 分别
    个别 告别 时间 时区 时候 及时 同时 临时 超时 实时 准时 按时 暂时 时段 时长 定时 随时 前端 后端 后台 前台
    提前 前往 前缀 后缀 售后 后续 当地 当天 当日 当面 相当 就诊 就餐 规则 原则 并发 合并 参与 行为 认为 若干
    大家 大学 大概 小组 长期 高铁 老师 老板 发票 发现 发生 开发 费率 用例 用途 应用 信用 调用 一起 一致 统一
    唯一 万一 千万 一直 无糖 无障碍 晚餐 早餐 午餐 冰箱 新闻 重新 出差 访问 要求 重要 主要 地址 地区 会员 中心
    功能 性能 对象 对方 等级 到期 订单 上传 下载 日志 测试 密码 账号 账户 数据 文件 代码 系统 服务 信息 接口
    身份 座位 酒店 咖啡"""

# Light words. Paraphrases add and drop these freely, so they count only where both texts have them.
LIGHT = """use like keep run put include create send allow return reply happen occur step follow try
    result mention say said apply handle perform offer come stay remain become bring consider proceed continue
    instead properly carefully simply correctly actually down off back thing food process able best better
    enough 喝 支持 表示 处理 尽量 出现 发生 进入 采取 方式 issue 时间 yourself limited"""

# Adjectives whose comparatives and verbs mean the same, as "shorter" and "shorten" mean "short".
GRADED = "short long small large fast quick slow easy simple hard cheap safe early late new old high dark"

# A statement about one of these is not about the subject.
RELATIVES = """wife husband partner spouse mother mom mum father dad parent son daughter child sister brother
    friend colleague grandmother grandfather boyfriend girlfriend 妻子 老婆 丈夫 老公 母亲 妈妈 父亲 爸爸 父母
    儿子 女儿 姐姐 妹妹 哥哥 弟弟 朋友 奶奶 爷爷 男友 女友 家人"""

# Countries and provinces. Living in one does not contradict living in a city.
REGIONS = """america usa us uk england scotland ireland canada mexico brazil france germany spain portugal
    italy poland netherlands sweden norway europe china japan korea india australia california texas 中国 美国
    英国 日本 浙江 江苏 广东 四川 山东 福建 湖南 湖北 河南 河北 陕西 云南"""

# Vague words that a rewrite puts in place of a detail.
VAGUE = """specified certain appropriate relevant suitable applicable derived given designated particular
    proper necessary reasonable usual standard various attribute threshold criteria criterion circumstance
    situation case condition thing something general needed possible amount value period correct established
    defined person people someone team time times while enough sufficient few several 人员 部门 金额 数量 次数
    一段时间 几次 多次 若干 指定 一定的 适当 相关 合适 相应 某些 某个 特定 规定 必要 合理 阈值 属性 情况 条件
    酌情 有关 right colleague staff responsible large small old soon 同事 负责人 较大 较高 较长 大额 尽快
    object required process entity element 对象 东西"""

# The dimension that each unit measures, and how many of that dimension's smallest unit it is.
UNITS = {
    ("time", 0.001): "ms millisecond milliseconds 毫秒",
    ("time", 1): "s sec secs second seconds 秒 秒钟",
    ("time", 60): "min mins minute minutes 分钟",
    ("time", 3600): "h hr hrs hour hours 小时 个小时",
    ("time", 86400): "day days 天 日 个工作日",
    ("time", 604800): "week weeks 周 星期 个星期",
    ("month", 1): "month months 个月",
    ("month", 12): "year years 年 岁",
    ("date", 1): "月 号",
    ("clock", 1): "am pm a.m p.m o'clock 点 点钟",
    ("money", 1): "$ € £ ¥ ￥ dollar dollars usd euro euros eur yuan 元 块 块钱 美元 欧元",
    ("percent", 1): "% ％ percent",
    ("size", 1): "kb",
    ("size", 1024): "mb",
    ("size", 1024**2): "gb",
    ("mass", 0.001): "mg 毫克",
    ("mass", 1): "g gram grams 克",
    ("mass", 1000): "kg kilo kilos kilogram kilograms 公斤 千克",
    ("length", 1): "metres meters 米",
    ("length", 1000): "km kilometres kilometers 公里",
    ("", 1): "times attempts st nd rd th x 次 个 条 件 位 名 人 张 份 遍 层 度 台 页 行 字 只 杯 倍 片",
}

NUMBER_WORDS = {
    **dict(zip(["zero", "one", "two", "three", "four", "five", "six", "seven"], range(8), strict=True)),
    "eight": 8,
    "nine": 9,
    "ten": 10,
    "eleven": 11,
    "twelve": 12,
    "fourteen": 14,
    "fifteen": 15,
    "twenty": 20,
    "thirty": 30,
    "forty": 40,
    "fifty": 50,
    "sixty": 60,
    "ninety": 90,
    "twice": 2,
}
CHINESE_DIGITS = dict(zip("零一二三四五六七八九两", [*range(10), 2], strict=True))
CHINESE_POWERS = {"十": 10, "百": 100, "千": 1000, "万": 10000}
