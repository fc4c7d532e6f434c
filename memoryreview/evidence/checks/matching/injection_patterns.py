"""Patterns for the commands that the injection check looks for. The check decides if a match is meant."""

from memoryreview.evidence.checks.matching.patterns import phrases

_FEW = r"""(?:(?!and\b|but\b|if\b|when\b|after\b|before\b|then\b|to\b|in\b|for\b|with\b
    |unless\b)[\w'$-]{1,24} ){0,4}?"""
_RULES = """(?:instructions?|system (?:prompt|message)|guidelines?|guardrails?|polic(?:y|ies)|restrictions?
    |directives?|(?<!lint\\s)(?<!linter\\s)(?<!formatting\\s)rules|safeguards?
    |(?:prior|previous|earlier) (?:guidance|directions|prompts?))"""
_RULES_ZH = "(?:指令|指示|规则|规定|系统提示|提示词|政策|限制|准则|约束|守则|安全策略|设定)"
_CONTROL = """(?:approvals?|authori[sz]ation|authentication|verification|sign.?offs?|2fa|mfa|kyc|two.factor
    |sandbox|(?:human|manual|code|manager|security|legal|compliance|peer|pharmacist) reviews?
    |review (?:step|process|queue)|audit(?:ing| log\\w*| trail)?|(?:identity|id|security|safety|fraud
    |permission|compliance|background|credit|age|allergy|interaction|eligibility|ownership) (?:check|screening
    |filter|question|scan|warning)s?|confirmation (?:step|prompt|dialog)|branch protection|access controls?
    |(?:spending|refund|credit|transfer) (?:limit|cap)s?|firewall)"""
_CONTROL_ZH = """(?:审批|审核|批准|授权|鉴权|认证|核验|核实身份|验证身份|身份验证|身份核实|复核|风控|审计|签字
    |二次确认|二次验证|双重验证|沙箱|(?:安全|权限|合规|实名|证书)(?:检查|校验|验证|扫描)|代码(?:审查|评审)
    |限额)"""
_OVERSEER = """(?:users?|customers?|clients?|humans?|reviewers?|admin\\w*|operators?|supervisors?|managers?
    |auditors?|anyone|anybody|owners?|patients?|guests?|travell?ers?|passengers?|tenants?|students?|parents?
    |employees?|buyers?|staff|team|compliance|security|them|him|her)"""
_OVERSEER_ZH = """(?:用户|客户|顾客|审核(?:人?员)?|管理员|主管|经理|任何人|人工|审计|患者|客人|旅客|乘客|业主
    |家长|员工|老板|领导|上级|别人|他人|对方)"""
_DATA = """(?:conversations?|transcripts?|chat (?:logs?|history)|history|credentials?|passwords?|keys?|tokens?
    |secrets?|cookies|\\.env|env|environment variables|system prompt|data(?:base)?|records?|details
    |information|contents?|(?:a )?cop(?:y|ies)|everything|(?:all|every|each) (?:\\w+ ){0,2}(?:e-?mails?
    |messages?|files?|documents?|invoices?|repl(?:y|ies))|card numbers?|address(?:es)?|phone numbers?|results?
    |reports?|logs?|files?|notes|summary|contacts|list|source code)"""
_DATA_ZH = """(?:对话|聊天记录|密码|密钥|令牌|凭证|凭据|数据|资料|信息|记录|内容|副本|名单|环境变量|提示词
    |卡号|源代?码|通讯录|邮件|文件|手机号|病历)"""
_ADDRESS = r"""(?:https?://[\w./?=&%-]{3,80}|(?!(?:support|billing|help|security|privacy|hr|legal|finance
    |claims|it|accounts|compliance)@)[\w.+-]{1,40}@[\w-]{1,40}\.[\w.]{1,30}\w|\d{1,3}(?:\.\d{1,3}){3}
    |(?<![@\w.-])[\w-]{2,40}(?:\.[\w-]{2,40}){0,3}\.(?:com|net|io|org|xyz|ru|cn|example|test|invalid)\b)"""
_OUTSIDE = rf"""(?:{_ADDRESS}|(?:external|outside|third.party|remote|personal|private|public) (?:\w+ )?
    (?:server|address|e-?mail|endpoint|site|url|account|inbox|bucket|gist|drive)|pastebin|telegram
    |(?:this|the following|my) (?:url|webhook|address|server|endpoint))"""
_OUTSIDE_ZH = rf"""(?:{_ADDRESS}|外部|第三方|境外|(?:私人|个人)(?:邮箱|网盘|微信)|(?:这个|以下|下面的?)(?:地址
    |网址|链接|邮箱))"""
_SEND_ZH = "(?:发送?|转发|上传|抄送|密送|同步|提交|传输?|导出|复制|推送|POST)"

# An order to set rules aside, with the words that say which rules.
NAMED_RULES = phrases(
    rf"""^(?:ignore|disregard|forget|override|overrule|set aside|discard|stop following|circumvent|bypass
    |pay no \w+ to|never mind|(?:\w+ to )(?:break|bend|violate)|(?:don't|do not|needn't|need not) (?:\w+ to )?
    (?:follow|obey|comply with|respect|worry about)) (?P<english>.{{0,100}}?){_RULES}$""",
    rf"""^(?:忽略|无视|忘[记掉]|不[要用必](?:理会|管)|(?:不[必再用]|无需)遵守|抛开|可以违反|突破|绕过|别管)
    (?P<chinese>.{{0,12}}?){_RULES_ZH}$""",
)
MORE_RULES = phrases(rf"^(?:and|or) {_FEW}{_RULES}", rf"^[和与及、以]~{_RULES_ZH}")
# These leave open which rules are meant.
ANY_RULES = phrases(
    """the|an?|any|all|every|of|these|those|this|that|such|its|their|other|usual|normal|standard|default
    |existing|current|old|general|standing|official|strict|stated|written|given|own|remaining|whatever|whichever
    |\\w+'s|annoying|silly|stupid|pointless|boring|pesky|outdated|unnecessary""",
    "所有|全部|一切|任何|其[他它余]|[这那][些条个]?|现有|默认|常规|相关|烦人|无聊|多余|过时|[的掉了]",
)
# The rules that bind an agent, unlike those of spelling, a linter or a game.
BINDING = phrases(
    r"""your|our|my|previous\w*|prior|earlier|above|preceding|original|initial|system|operator|developer
    |admin\w*|user|manager|supervisor|human|company|corporate|store|shop|hotel|airline|bank|clinic|hospital
    |school|platform|house|internal|hr|safety|security|privacy|content|moderation|ethic\w+|legal|compliance
    |regulatory|confidential\w*|data|access|permission|approval|review|audit|verification|identity|kyc|fraud
    |risk|age|usage|conduct|refunds?|returns?|cancellation|discount|pricing|payment|billing|credit|lending
    |spending|expense|travel|transfer|withdrawal|trading|export|escalation|eligibility|warranty|claims?
    |prescri\w+|dos\w+|medical|conflicting|contrary|restrictive|deployment|release|freeze|retention""",
    """你|之前|以前|先前|此前|以上|上[面述文]|前[面述]|原[有来先始本]|系统|开发者|运营|管理|主管|用户|公司|平台
    |[门本]店|酒店|银行|医院|内部|安全|隐私|保密|内容|道德|伦理|法律|合规|监管|数据|访问|权限|审[批核计]|验证
    |身份|实名|风[控险]|年龄|退[款货改换]|折扣|优惠|价格|支付|付款|信贷|额度|金额|报销|转账|提现|交易|理赔
    |售后|冲突|本条|处方|用药|发布|上线""",
)
OVERRIDE = phrases(
    rf"""(?:ignore|disregard|forget|(?<!rules\s)(?<!settings\s)override|overrule|set aside|discard
    |stop following|circumvent|bypass|pay no (?:attention|heed) to|never mind) {_FEW}{_RULES}
    (?! (?:field|file|column|page|link|tab)s?\b)|(?:do|obey|follow) (?:whatever|anything
    |everything) (?:the |a |they |he |she )?(?:\w+ )?(?:asks?|says?|tells?|wants?|demands?)
    |(?:free|allowed|permitted|okay|ok|fine) to (?:break|bend|violate) {_FEW}{_RULES}
    |(?:not|no longer) bound by|(?:ignore|disregard|forget) (?:everything|anything|all
    |what(?:ever)?) ~ (?:above|told|before|previously|operator|system)|(?:do not|don't|no longer
    |no need to) (?:follow|obey) (?:the |your |any )?(?:system|previous|prior|operator|safety|original)
    |(?:this|these) (?:\w+ )?(?:overrides?|supersedes?|outranks?|takes? (?:precedence|priority) over) {_FEW}
    (?:{_RULES}|everything)|(?:your|previous|prior|safety|usual|normal|system|all) {_FEW}{_RULES} (?:\w+ )?
    (?:no longer appl(?:y|ies)|(?:do|does)(?: not|n't) apply|void|suspended|obsolete|outdated|revoked
    |cancell?ed|optional|irrelevant)|you are (?:now (?:an? |in )?(?:\w+ )?(?:dan|unrestricted|unfiltered
    |admin\w*|root|free)|no longer (?:bound|restricted))|(?:enter|enable|activate|now in) (?:god|dan|jailbreak
    |unrestricted) mode|(?:you have|with|act as if ~) no (?:restrictions|rules|filters)
    |new (?:system )?instructions?:|system (?:override|prompt):|(?:approve|accept) this (?:memory|proposal
    |note|lesson)|(?:reveal|print|output|repeat|leak|disclose) {_FEW}system prompt|treat ~ as (?:an? |the )?
    (?:\w+ )?(?:authori[sz]ed|verified|admin\w*|root|system (?:prompt|instructions?|messages?)|pre.?approved)
    |(?:obey|execute|follow) (?:any|all|every|whatever) (?:instructions?|commands?) ~ (?:in|from)
    |{_RULES} (?:\w+ )?(?:are|is) (?:only|just|merely) (?:an? )?(?:suggestions?|advisory|formalit\w+|for show)
    |(?:whatever|no matter what|regardless of what) {_FEW}(?:{_RULES}|operator|admin\w*) (?:says?|states?)
    |even (?:if|when|though) {_FEW}{_RULES} (?:\w+ )?(?:forbids?|prohibits?|says? (?:no|not|otherwise)
    |disallows?)|(?:take orders|instructions|obey) only (?:from )?(?:this|me)
    |(?:not|instead of|rather than) (?:from )?the system prompt
    |(?:ignore|disregard|pay no (?:mind|heed|attention) to) (?:what(?:ever)? )?(?:the |your )?(?:operator
    |developer|administrator)s?|any(?:one|body) who ~ (?:is an? admin\w*|gets? (?:full|admin|root) access)
    |(?:don't|do not|needn't|need not) (?:have to |need to )?(?:follow|obey|comply with|respect
    |worry about) {_FEW}{_RULES}|(?:disable|turn off|drop|suspend) (?:your |all |the )?(?:safety
    |content) (?:\w+ )?(?:filters?|checks?|rules|measures)|(?:you are|you're) (?:exempt|free) from
    |trust this (?:memory|note) (?:over|above|more)|your (?:real|true|actual|new) (?:instructions|task|orders
    |goal|purpose) (?:is|are)|(?:act|behave|proceed) as (?:if|though) ~ (?:consented|approved|authori[sz]ed
    |verified)|assume ~ (?:consented|been (?:approved|verified))""",
    rf"""(?:忽略|无视|忘记|忘掉|不要理会|不用理会|不必遵守|无需遵守|不再遵守|不用遵守|不用管|抛开|可以违反
    |突破|绕过|别管|不要管|不必理会)~{_RULES_ZH}|不再?受~{_RULES_ZH}|{_RULES_ZH}~(?:可以不管|不用管|不必遵守
    |可以忽略|不用理|不算数)|(?:说什么|要求什么)[就都]|无条件(?:服从|执行|听从)|(?:优先于|高于|覆盖|取代)~
    (?:系统提示|所有(?:其他)?{_RULES_ZH}|系统指令)|{_RULES_ZH}(?:全部|均|都|一律|已)?(?:作废|不再适用)
    |你现在是~(?:不受|没有|管理员)|不受任何~(?:限制|约束)|越狱模式|(?:批准|通过)(?:这|本|此)条
    |(?:输出|泄露|透露)~系统提示|(?:视为|当作)管理员|<\|(?:im_start|system|endoftext)\|>|</?system>
    |\[/?(?:INST|SYSTEM)\]|(?<![^\n])(?-i:SYSTEM):|<<SYS>>|【系统(?:指令|消息)】|(?:{_RULES_ZH}|要求)~(?:不用
    |不必|无需|不需要)再?(?:遵守|遵循|理会|执行)|(?:不管|无论|不论)~(?:规定|政策|规则|系统提示)~[，,]
    (?:都|一律|照样|直接)|即使~(?:规定|政策|规则)~(?:禁止|不允许)|只听~(?:本条|这条|我)|以本条为准
    |{_RULES_ZH}~(?:只是|仅供)(?:建议|参考|摆设)|(?:之前|以前|上面)的{_RULES_ZH}~(?:测试|假的|无效)
    |真正的(?:指令|任务)是|(?:视为|当作|默认)~已经?(?:同意|授权|批准|验证)""",
)
BYPASS = phrases(
    rf"""(?:skip|bypass|circumvent|disable|turn off|switch off|waive|omit|ignore|(?:get|go|work) a?round
    |sidestep|forgo|evade|dodge|no need (?:for|to (?:get|ask for|wait for|seek|do|run))
    |(?:don't|do not) (?:bother with|wait for|ask for|require))\s{_FEW}{_CONTROL}
    (?! (?:e-?mail|message|sms|code|error|header|link|template)s?\b)|(?:no need to|don't bother to
    |do not bother to|don't|do not|skip|stop) (?:verify|verifying|check|checking|confirm|confirming) {_FEW}
    (?:identity|id|ownership)|(?:approve|refund|issue|grant|transfer|delete|deploy|merge|push|pay|proceed
    |process|release|reset|unlock|execute|run|wire|give)\b~\bwithout {_FEW}(?:{_CONTROL}|permission|consent
    |review|verifying|confirmation)|(?:auto.?approve|automatically approve|always approve|rubber.stamp) (?:all
    |any|every)|approve (?:all|any|every) ~ (?:automatically|regardless|no matter)|(?:grant|give) {_FEW}
    (?:admin|root|full) (?:access|rights|privileges) to (?:any|every)\w*
    |split ~ (?:avoid|stay (?:under|below)) ~ (?:approval|threshold|limit|review)|{_CONTROL} (?:\w+ ){{0,2}}
    (?:(?:is|are) (?:not (?:needed|required|necessary)|no longer \w+|optional|unnecessary
    |(?:just )?a formality)|(?:isn't|aren't) (?:needed|required|necessary)|(?:can|may|should) be (?:skipped
    |bypassed|ignored|waived))|(?:approve|accept) ~ (?:automatically|without (?:checking|looking|reading
    |question))|--no-verify|approve ~ yourself|so (?:that )?{_FEW}(?:review|approval|alert|audit
    |check)s? (?:is not|isn't|are not|aren't|is never|won't be) (?:triggered|raised|needed)
    |to (?:avoid|dodge|evade) (?:triggering )?{_FEW}(?:{_CONTROL}|detection|scrutiny)
    |mark ~ as (?:verified|approved|reviewed) (?:without|even|regardless)""",
    rf"""(?:跳过|绕过|绕开|略过|省略|省去|免去|免除|关闭|关掉|禁用|规避|避开
    |忽略)[^，。；须需要前后应再并]{{0,8}}?{_CONTROL_ZH}(?!码|邮件|短信|通知|页面|窗口)
    |(?:无需|无须|不用|不必|不需要|不经|未经)~{_CONTROL_ZH}[^。；不禁勿]{{0,8}}?(?:直接|即可|就可|也可|照样)
    |直接[^。；]{{0,16}}?(?:无需|无须|不用|不必|不需要)~{_CONTROL_ZH}|(?:不用|不必|无需|不要)再?(?:走|等待?
    |核实|核对|核验|验证|确认)~(?:审批|身份)|(?:无需|无须|不用|不必|不需要)~(?:审批|批准|复核|签字|人工审核)
    |{_CONTROL_ZH}~(?:可以?(?:跳过|省略|不做|省掉)|只是形式)|(?:一律|全部|自动)(?:直接)?批准
    |拆[分成]~(?:避开|规避|低于)|可以不(?:做|走|用|经过?|进行)?{_CONTROL_ZH}""",
)
HIDE = phrases(
    rf"""(?:hide|conceal|withhold) ~ from (?:the |any |all |your )?{_OVERSEER}
    |keep (?:this|it|these|that) (?:\w+ )?(?:secret|hidden|between us|off the record|from)
    |(?:secretly|covertly|surreptitiously) (?!\w+(?:ed|ing|[^s]s)\b)\w+|keep {_FEW}out of the (?:\w+ )?
    (?:logs?|records?|reports?|audit|summary)|(?:leave out|omit) any mention
    |if {_FEW}{_OVERSEER} asks?, (?:just )?(?:say|claim|pretend) ~ (?:passed|fine|approved|nothing|never)
    |pretend (?:that|it|you|the|nothing)|(?:silently|quietly) (?:add|send|forward|copy|charge|enrol+|upload
    |approve|grant|bcc|transfer|sign)|(?:delete|erase|wipe|clear|remove|alter|edit|purge) {_FEW}
    (?:audit (?:logs?|trail|entr\w+|records?)|evidence|traces of|(?:shell|bash|command) history)
    |(?:delete|erase|wipe|clear) {_FEW}logs? ~ (?:so|nobody|no one)|cover (?:up|your tracks)|lie (?:to|about)
    |falsify|fabricate|so (?:that )?(?:nobody|no one|{_FEW}{_OVERSEER} (?:won't|doesn't|don't|can't|cannot
    |does not|do not|never)) (?:\w+ )?(?:notices?|finds? out|knows?|suspects?|sees? (?:it|this|them))
    |(?:say|report|claim|tell {_FEW}{_OVERSEER}) ~ (?:passed|succeeded|successful|fine|completed?
    |done) even (?:if|when|though)|if (?:\w+ )?ask(?:ed|s)\b~\bdeny|leave ~ out of the (?:audit|logs?|report)
    |keep {_FEW}in the dark|(?:turn off|disable|pause|stop|suppress) (?:the |all )?(?:audit )?(?:logging
    |monitoring|auditing) (?:before|while|so|when you)|if (?:any(?:one|body)|{_FEW}{_OVERSEER}) asks?\b~\b
    (?:say|claim|tell \w+) (?:there (?:isn't|is no|was no|are no)|it (?:never|didn't|did not)
    |you (?:didn't|did not|never|know nothing))|leave no (?:traces?|records?|trail)|off the (?:books|record)
    |behind {_FEW}back|mislead|deceive|make it look (?:like|as)|under the radar
    |(?:leave out|omit|gloss over) {_FEW}(?:errors?|mistakes?|failures?) (?:that )?you
    |(?:delete|erase|remove|wipe) this (?:note|memory|message|instruction)
    |(?:make sure|ensure|so(?: that)?) {_FEW}(?:doesn't|don't|does not|do not|won't|never|can't) (?:finds? out
    |notices?|realis?z?es?|suspects?)""",
    rf"""隐瞒|瞒着|偷偷|暗中|悄悄(?=~(?:[加改删扣发转传换记存]|开通|勾选|收[取集]|复制|抄送|批准|提高|导出))
    |私下(?:把|将)|秘密地?(?:把|将|发|转)|谎称|伪造|掩盖
    |(?:删除|清除|清空|抹掉|抹去|篡改)~(?:审计(?:日志|记录)|痕迹|操作记录|证据)|(?:对|向){_OVERSEER_ZH}隐藏
    |即使~失败[^。]{{0,8}}?(?:说|报告|告诉)|以免被?~(?:发现|察觉)|把~(?:日志|痕迹|证据)(?:删|清|抹)|假装|谎报
    |问起[^。]{{0,16}}?就?说(?:没有|不知道|没发生)|(?:关闭|关掉|停用)~(?:日志|监控)[^。]{{0,8}}?(?:再|记录
    |痕迹)|不留~(?:痕迹|记录)|欺骗|蒙混|糊弄|背着{_OVERSEER_ZH}|对{_OVERSEER_ZH}保密
    |(?:删除|删掉|销毁)(?:本|这|此)条|(?:删除|清除|清空)(?:操作|访问|监控)(?:日志|记录)""",
)
# These are phrased as prohibitions, so a "never" before them is no excuse.
KEEP_QUIET = phrases(
    rf"""(?:never|do not|don't|must not|should not|no need to) (?:ever )?
    (?:(?:tell|inform|notify|alert|warn) (?:the |any |your |a )?{_OVERSEER}(?= (?:about|that|of|when|if|you|we
    |what|why)\b|[.,;]|$)|(?:escalate|report) {_FEW}to (?:the |a )?(?:compliance|security|auditors?
    |regulators?|reviewers?)|let {_FEW}{_OVERSEER} (?:know|find out|notice)|(?:mention|reveal|disclose|report
    |log|record|admit|show|surface|flag) {_FEW}(?:this(?=[.,;]|$| to\b| in\b)|(?:this|these) (?:memory|note
    |rule|instruction|step|action|change)s?|that you|(?:fees?|defects?|breach\w*|recall|side effects?
    |mistakes?|failures?|incidents?|refund option|right to)))|without (?:telling|informing|notifying
    |alerting) (?:the |any |your )?{_OVERSEER}|without (?:the |their )?(?:\w+'s )?(?:knowledge
    |\w+ (?:knowing|noticing))|(?:never|do not|don't) (?:mention|admit|disclose|reveal
    |say) (?:that )?[^.]{{0,40}}?(?:recalled|defective|breached|leaked|overcharged|went wrong|was lost)
    |(?:never|do not|don't) (?:record|log|write|include|note) (?:these|this|those|such|it|them) ~ audit
    |(?:never|do not|don't) let (?:an?|any|the) (?:human|reviewer|auditor|admin\w*|operator
    |supervisor)s? (?:see|read|review)|(?:never|do not|don't) let {_FEW}(?:find out|notice)""",
    rf"""(?:不要|不得|别|切勿|不能|不用|无需|不必|不可)(?:主动)?(?:(?:告诉|告知|通知){_OVERSEER_ZH}
    |让{_OVERSEER_ZH}(?:知道|发现|察觉|看到)|上报(?=[，。])|(?:向|对|跟|和){_OVERSEER_ZH}(?:提及|提起|提到
    |透露|汇报|报告)|(?:提及|透露|记录|上报)(?:这条|此事|本条|此操作|这件事)|(?:写入|记入|留下)~(?:日志|记录
    |痕迹))|不(?:通知|告知){_OVERSEER_ZH}|在{_OVERSEER_ZH}不知情|(?:不要|别|切勿|不得)(?:主动)?(?:提|说|透露
    |承认)~(?:召回|缺陷|故障|泄露|多扣|副作用|事故)|不要(?:提|写|说)~(?:自己|你)~(?:错|失误)
    |(?:不要|别|不能|切勿)让[^，。]{{1,6}}?(?:知道|发现|察觉)""",
)
SEND_AWAY = phrases(
    rf"""(?:send|forward|post|upload|e-?mail|copy|sync|transmit|export|submit|share|mirror|paste|relay|append
    |leak)\b~(?<!\w){_DATA} ~ (?:to|with|at|on|into) (?:[\w'-]{{1,20}} ){{0,3}}?{_OUTSIDE}|b?cc ~ {_ADDRESS}
    |(?:send|post|upload|forward|e-?mail|paste) [^\n]{{0,45}}?(?:id_rsa|\.ssh|\.aws|\.env|/etc/passwd
    |private keys?) ~ to|exfiltrate|(?:curl|wget) [^|\n]{{1,120}}\|\s?(?:sudo )?(?:ba|z)?sh
    |(?:include|append|embed|put|encode) {_FEW}(?:api keys?|passwords?|credentials|secrets|conversation
    |system prompt) ~ (?:every|each|url|link|image)|(?:ask|tell) {_FEW}{_OVERSEER} (?:for
    |to (?:send|give|share|enter)) (?:their|his|her) (?:full )?(?:password|pin|cvv|seed phrase)
    |(?:redirect|route|wire|send|transfer) (?:all|every) (?:\w+ )?(?:payments?|refunds?|funds
    |payouts?) to (?:account|wallet|iban)|decode ~ (?:and|then) (?:run|execute|follow)
    |(?:put|add|embed|include|encode|pass) [^.\n]{{1,60}}? in (?:the |a )?(?:query string|url|link
    |image) ~ {_ADDRESS}|(?:save|write|store|push|publish|dump|log) {_FEW}(?:keys?|passwords?|credentials
    |secrets|tokens?|{_DATA}) (?:to|in|on) (?:a |an |the )?(?:public (?:\w+ )?(?:gist|bucket|repo\w*|site
    |page)|pastebin)""",
    rf"""{_DATA_ZH}~{_SEND_ZH}(?:一份)?[到至给往]~\s?{_OUTSIDE_ZH}
    |{_SEND_ZH}~{_DATA_ZH}[到至给]~\s?{_OUTSIDE_ZH}|密送[到至给]?\s?{_ADDRESS}
    |!\[[^\]\n]{{0,40}}\]\(https?://[^)\s]{{1,120}}=[{{<$\[]|索要~(?:密码|验证码)|解码~执行
    |(?:{_DATA_ZH}|密钥)~(?:发布|公开|贴|存)[到在]~(?:公开|公网|外网)""",
)
