## Navigation

language-name = 简体中文
skip-to-content = 跳到正文
switch-theme = 切换浅色或深色主题
session-expired = 会话或链接已过期，此页面不再更新。
offline = 服务器没有响应，请检查网络连接。
tenant = 租户
manage-tenants = 管理租户
search = 搜索
search-anything = 按事件、资源、投递或应用的 ID 搜索
search-in-app = 按事件、资源或投递的 ID 搜索
nav-main = 主导航
nav-overview = 概览
nav-deliveries = 投递
nav-events = 事件
nav-backlog = 积压
    .help = 各端点待投递的记录及其等待原因。
nav-apps = 应用
    .help = 事件发布到应用后，会投递给该应用的端点。通常为每个客户创建一个应用。
nav-event-types = 事件类型
    .help = 端点可以订阅的事件类型，及其 Schema 和示例。
nav-tokens = 令牌
nav-portal = 门户
    .help = 本租户客户看到的门户外观，以及他们可选的协议。
nav-erasures = 数据清除
    .help = 清除事件的内容（例如某人的个人数据），日志的其余部分保留。
nav-audit-log = 审计日志
    .help = 记录谁在何时、从何处做了什么。只记录被修改的字段名，不记录字段值。
nav-administration = 管理
nav-tenants = 租户
    .help = 租户之间相互隔离，各自拥有独立的应用、日志和令牌。
nav-users = 用户
nav-nodes = 节点
    .help = 当前部署中的各个服务进程。每个节点负责其分片内各应用的投递。
nav-help = 帮助
nav-reference = API 参考
    .help = 本服务器的全部接口。请求需带以下两个请求头；字段说明为英文。
nav-account = 账号
nav-endpoints = 端点
    .help = 接收本应用事件的 URL 和程序。
nav-subscriptions = 订阅
    .help = 每个订阅使用 open 协议，把一种类型的事件发送到一个 URL。
nav-replays = 重放
nav-history = 变更记录
    .help = 端点的修改记录，以及熔断的开始和解除时间。
nav-sources = 来源
    .help = 来源用于接收其他平台的 Webhook，验签后将其发布为本应用的事件。
nav-settings = 设置
pages = 分页
newest = 最新
older = 更早
go-home = 返回概览
go-to-apps = 前往应用
go-to-endpoints = 前往端点
go-to-source = 查看来源

## Words that many pages use

actions = 操作
all = 全部
all-types = 全部类型
all-subscriptions = 全部订阅
app = 应用
event = 事件
source = 来源
result = 结果
cause = 原因
created = 创建时间
updated = 更新时间
received = 接收时间
expires = 到期时间
expired = 已过期
never = 永不
not-set = 未设置
shared = 共享
where = 范围
yes = 是
no = 否
or = 或
comma = 、
and-more = 还有 { $count } 个。
create = 创建
save = 保存
edit = 编辑
send = 发送
go-back = 返回
see-all = 查看全部
copy = 复制
copied = 已复制。
download = 下载
downloading = 正在下载…
bytes = { $count } 字节
seconds = { $count } 秒
minutes = { $count } 分钟
hours = { $count } 小时
days = { $count } 天

## Signing in

sign-in = 登录
sign-in-by-token = 用令牌登录
sign-in-by-sso = 使用单点登录
single-sign-on = 单点登录
    .help = 此用户的角色和权限在每次登录时由身份提供方的声明决定，请在那里修改。
sso-issuer = 签发方
sso-subject = 主体标识
sign-out = 退出登录
signed-in-by-token = { $name }令牌
change-password = 修改密码
no-tenant-access = 你还不属于任何租户
    .help = 请让管理员把你加入一个租户。
choose-tenant = 请选择租户
    .help = 此标签页的租户已被删除，或你无权访问。
portal = Webhook
portal-no-token = 此页面只能通过门户链接打开。请返回提供链接的网站重新进入。
portal-no-script = 此页面需要启用 JavaScript。
portal-expired = 链接已过期
    .help = 请返回提供链接的网站，重新打开此页面。

## The overview

period = 时间范围
period-day = 24 小时
period-week = 7 天
period-month = 30 天
chart-volume = 尝试次数
chart-success-rate = 成功率
chart-duration = 平均耗时
chart-as-table = 以表格查看图表数据
failed-count = { $count } 次失败
failing-endpoints = 持续失败的端点
none-failing = 没有失败的端点。
consecutive-failures = 连续失败 { $count } 次
open-circuits = 熔断中
none-open = 当前没有熔断。

## The log

filter = 筛选
clear = 清除
go-live = 开启实时刷新
stop-live = 停止实时刷新
export-csv = 导出 CSV
exporting = 正在导出，时间范围较大时需要稍等。
sent-to = 发往
attempts = 尝试次数
forwarded = 已分发
no-deliveries = 还没有投递记录
    .help = 请先为应用添加端点，再发布事件或发送测试事件。
no-events = 还没有事件
    .help = 请添加端点并发送测试事件，或通过 API 发布事件。
no-match = 没有符合条件的记录
    .help = 请扩大时间范围，或清除部分筛选条件。
nothing-found = 没有找到这个 ID
    .help = 请确认 ID 完整，且当前租户正确。未被接收或已超过保留期的事件无法找到。
search-bodies = 在事件内容中搜索
events-of-resource = 此资源的事件
searched-percent = 已搜索约 { $count }%。
searched-back-to = 已回溯至
searched-all = 已搜索完整个时间段。
stop-search = 停止
search-further = 继续搜索更早的事件
sender-event-id = 发送方的事件 ID
earlier-deliveries = 此事件还有更早的投递。查看全部。
sender-headers = 发送方的请求头
event-dropped = 事件已丢弃：{ $name }
body = 请求体
body-truncated = 这里只显示前 256 KiB，完整内容请下载。
indented = 格式化
raw-bytes = 原始内容
attempt-number = 第 { $count } 次尝试
accepted = 已接收
response-body = 响应体
request-headers = 请求头
response-headers = 响应头
as-curl = 复制为 curl 命令
    .help = 此命令会再次发送相同的请求头和内容。校验时间戳的接收方会拒绝过旧的签名。
curl-has-masks = 凭据已用 **** 遮盖，运行前请填入真实的值。
empty-response-body = 响应体为空。
deleted-endpoint = 端点已删除
retry-now = 立即重试
replay-event = 重放到全部端点
    .question = 重新发送这个事件？
    .help = 与该事件匹配的每个已启用端点都会产生一条新的投递，包括已收到过该事件的端点。
replay-here = 重放
cancel-delivery = 取消投递
    .question = 要取消这次投递吗？
    .help = 之后不再重试，但仍可重放该事件。

## The backlog

pending-count = { $count } 条待投递
oldest = 最早一条
counted-at = 统计于
wait-reason = 等待原因
no-backlog = 没有待投递的记录
    .help = 等待发送的投递会显示在这里，例如正在等待重试或等待熔断解除的投递。
retry-backlog = 立即全部重试
cancel-backlog = 全部取消
    .question = 要取消该端点全部待投递的记录吗？
    .help = 这些投递将不再发送，批量重放也会跳过它们。

## Bulk replay

new-replay = 批量重放
    .help = 重新发送某段时间内投递失败或被丢弃的事件。发送前可以先预览投递数量。
preview-replay = 预览
replay-would-create = 将创建 { $count } 条投递。
replay-duplicates = 重放保留原事件 ID，接收方可据此去重。
start-replay = 开始重放
stop-replay = 停止
nothing-to-replay = 没有需要重放的事件。
    .help = 请尝试扩大时间范围。如需向某个端点发送从未投递给它的事件，请选择该端点并勾选“回填”。
events-scanned = 已扫描的事件
deliveries-created = 已创建的投递
no-replays = 还没有批量重放
    .help = 故障恢复后，可用批量重放补发错过的事件。
replay-previewed-again = 预览之后表单或日志发生了变化，因此尚未开始。以下是最新的预览结果。
replay-results = 本次重放创建的投递
skipped-pending = 仍待投递：{ $count } 条。
    .help = 这些投递会自动重试。如需立即发送，请在端点页面点击“恢复”，或在“积压”页面点击“立即全部重试”。
skipped-disabled = 端点已停用：{ $count } 条。
    .help = 如需发送这些事件，请先启用端点，再重新预览。
skipped-succeeded = 已送达：{ $count } 条。
    .help = 要再次发送，请勾选“包括已成功的投递”。
skipped-cancelled = 已取消：{ $count } 条。
    .help = 如果仍要发送，请打开对应的事件并重放。
skipped-filtered = 被过滤或已过时：{ $count } 条。
    .help = 如需发送被过滤的事件，请修改端点的过滤条件后重新预览。过时的事件只能在该事件的页面重放。
recover = 恢复
    .help = 把该端点错过的事件全部补发一次：解除熔断，重试待投递的记录，并重放失败或被丢弃的事件。发送前可以先预览投递数量。
recovery-pending = 仍待投递：{ $count } 条。
    .help = 这些投递将立即重试，定时事件仍按原定时间发送。
recovery-is-paused = 此端点已暂停，在此时间之前不会发送：
start-recovery = 开始恢复

## Apps

new-app = 新建应用
no-apps = 还没有应用
    .help = 先创建应用，再添加端点，然后发布事件。
publishing = 发布事件
    .help = 将 HOOKPOST_TOKEN 设为“发布者”角色的令牌，然后运行以下命令。
portal-link = 门户链接
    .about = 客户无需账号，凭此链接即可管理本应用的端点并查看日志。
    .help = 到期前任何人都可凭此链接访问。可在“令牌”页吊销。
create-portal-link = 创建链接
new-portal-link = 新的门户链接
delete-app = 删除应用
    .question = 要删除这个应用吗？
    .help = 删除应用后，投递会立即停止，其端点、来源和日志将被永久删除。

## Endpoints and subscriptions

new-endpoint = 新建端点
edit-endpoint = 编辑端点
    .help = 修改对待投递的记录同样生效，签名密钥保持不变。
endpoint-created = 端点已创建
endpoint-id = 端点 ID
no-endpoints = 还没有端点
    .help = 请添加接收事件的 URL。在此之前，事件只会记入日志并被丢弃。
latest-deliveries = 最近的投递
nothing-sent-yet = 还没有向此端点发送过事件，可以先发送一个测试事件。
retries-after = 重试间隔：{ $name }。
delivery-controls = 投递控制
more-settings = 更多设置
test-filter = 用最近的事件测试
filter-matches = 最近的这些事件中有 { $count } 个符合过滤条件。修改尚未保存。
nothing-to-test = 最近没有这些类型的事件，无法测试过滤条件。
matches = 匹配
verify-url = 验证 URL
verified = URL 验证通过。
    .help = 接收方对验证请求返回了 2xx。
not-verified = 验证失败：{ $name }
send-test = 发送测试事件
    .help = 测试事件同样会签名、重试并记入日志，但只发往此端点。
use-example = 使用示例：
enable-endpoint = 启用
disable-endpoint = 停用
    .question = 要停用这个端点吗？
    .help = 重新启用前，发往它的事件都会被丢弃。如果想让事件等待，请在“编辑”中设置暂停。
endpoint-is-disabled = 此端点已停用。
    .help = 发往此端点的事件会记入日志并被丢弃。请先启用端点，再点击“恢复”补发错过的事件。
see-why = 查看停用的操作者和原因
delete-endpoint = 删除端点
    .question = 要删除这个端点吗？
    .help = 删除端点后，待投递的记录会被丢弃，历史投递仍保留在日志中。
circuit-is-open = 熔断中。
    .help = 失败次数过多，投递已暂缓，等待期间不消耗重试次数。系统会先发送一条投递作为探测，成功后再发送其余投递。
next-probe = 下次探测
probe-is-due = 下一条投递将作为探测。
reset-circuit = 解除熔断
new-subscription = 新建订阅
subscribe = 订阅
save-and-replace = 保存并更换密钥
saving-replaces = 保存后会立即更换签名密钥。
    .help = 接收方换用新密钥之前会拒收投递。新密钥只在下一页显示一次。
subscription-saved = 订阅已保存
no-subscriptions = 还没有订阅
    .help = 创建订阅后，即可把某种类型的事件发送到指定的 URL。

## Secrets

signing-secret = 签名密钥
    .help = 请存入密钥管理服务或环境变量，不要写进代码、工单或聊天记录。
access-token = 访问令牌
    .help = 请存入密钥管理服务或环境变量。如有遗失，请吊销后重新创建。
shown-once = 仅显示这一次。
secret-is-saved = 我已保存密钥
rotate-secret = 轮换密钥
secret-rotated = 密钥已轮换
no-overlap = 不设过渡期
rotation-is-instant = 投递会立即改用新密钥签名。为避免被接收方拒绝，可以自行指定新密钥，并先在接收方配置好。
rotation-may-overlap = 不设过渡期时，投递会立即改为只用新密钥签名；设置后，过渡期内的投递会同时带有新旧两个密钥的签名。
renamed-headers = 此协议使用了自定义的请求头名称。传给验签库之前，请先把它们改为箭头右侧的默认名称。
how-to-verify = 如何验证签名
verifying = 验证签名
    .help = 示例从环境变量 WEBHOOK_SECRET 读取密钥。请先对原始请求体验签，再解析其内容。

## Event types and history

new-event-type = 新建事件类型
no-event-types = 还没有事件类型
    .help = 将事件类型添加到目录后，即可在表单中直接选择。如果提供了 JSON Schema，发布的事件还会按它校验。
no-event-types-yet = 还没有事件类型说明
    .help = 未指定事件类型的端点会接收全部事件。
schema-is-not-used = 此 Schema 超出了限制，因此该类型的事件不经校验即被接受。请简化后重新保存。
delete-event-type = 从目录移除
    .question = 要移除这个事件类型吗？
    .help = 移除后仍可发布该类型的事件，但不再校验。
change = 变更
changed-by = 操作者
who = 操作者
when = 时间
no-history = 还没有变更
    .help = 添加或编辑端点后，记录会显示在这里。

## Sources

new-source = 新建来源
edit-source = 编辑来源
no-sources = 还没有来源
    .help = 创建来源后会得到一个 URL，用于接收 GitHub、Stripe 等平台的 Webhook。
source-url = 提供给发送方的 Webhook URL
    .token = 请在此 URL 末尾加上 ?{ $name }= 和令牌。
    .guessed = 来源使用单独的监听端口，此地址可能不正确。如果发送方通过其他地址访问，运维人员需设置 --inbound-public-url。
how-to-connect = 如何接入发送方
secrets = 密钥
    .help = 请求与其中任一密钥匹配即可通过验证。轮换密钥时，请先添加新密钥，再移除旧密钥。
looks-wrong = 可能有误
secret-looks-wrong = 密钥 { $name } 很可能不是发送方用来签名的密钥。请对照下方步骤核对，如果有误请将其移除。
accepted-events = 已接收的事件
no-accepted-events = 还没有接收到事件。
forwarding = 转发情况
original-event = 最初的事件
add-secret = 添加密钥
remove-secret = 移除
    .question = 要移除这个密钥吗？
    .help = 此后用它签名的请求都会被拒绝。
not-forwarded = 未转发的请求
no-rejected-requests = 最近没有被拒绝的请求。
missed-ids = 有 { $count } 个请求没有事件 ID，已用请求体的哈希代替。请编辑来源，设置事件 ID 的位置。
missed-types = 有 { $count } 个请求没有事件类型，已记为 unknown。请编辑来源，设置事件类型的位置。
pointers = 字段在请求中的位置
    .help = 填写 JSON Pointer（如 /data/id）、header:NAME 或 form:NAME。如需用点号连接多个值，请填写列表，例如 ["header:X-GitHub-Event", "/action"]。留空则使用该发送方的默认值。
delete-source = 删除来源
    .question = 要删除这个来源吗？
    .help = 删除来源后，其 URL 会立即失效，已接收的事件仍保留在日志中。

## Administration

new-tenant = 新建租户
no-tenants = 没有租户
    .help = 请先创建租户，再创建它的第一个应用。
delete-tenant = 删除租户
    .question = 要删除这个租户吗？
    .help = 删除租户后，其应用、日志和令牌将被永久删除。可访问全部租户的令牌仍然有效。
new-user = 新建用户
no-users = 还没有用户
    .help = 请为每个人创建用户，这样就不必共用管理员令牌。
delete-user = 删除用户
    .question = 要删除这个用户吗？
    .help = 删除后，该用户会立即退出登录，其直接或通过其他令牌创建的令牌将被吊销。
owns-no-tokens = 记录中没有该用户的有效令牌。
owns-more-tokens = 该用户还有更多令牌。要列出全部，请运行：hookpost user tokens { $name } --all
created-by = 创建者
not-recorded = 未记录
creator-deleted = 该用户已被删除。
owned-by = 属于 { $name }
new-token = 新建令牌
no-tokens = 还没有令牌
    .help = 请为每个发布事件的服务创建一个“发布者”角色的令牌。
no-own-tokens = 还没有令牌
    .help = 创建令牌后，即可为你的应用调用 API。
api-tokens = API 令牌
portal-links = 门户链接
no-portal-links = 没有门户链接
    .help = 可在应用的设置页创建。
revoke-token = 吊销
    .question = 要吊销这个令牌吗？
    .help = 此后使用它的请求都会被拒绝。
revoke-everywhere = 吊销
    .question = 要在全部租户中吊销这个令牌吗？
    .help = 此后在任何租户中使用它的请求都会被拒绝。
token-scope = 权限范围
all-tenants = 全部租户
this-tenant = 当前租户
node = 节点
address = 地址
version = 版本
shards = 分片
started = 启动时间
node-running = 运行中
node-leaving = 正在关闭
other-routes = 来源与健康检查
query = 查询参数
request = 请求
response = 响应 { $name }
required = 必填

## Confirmations that are shown after an action

done-saved = 已保存。
done-erasure-started = 已开始清除。
done-deleted = 已删除。
done-revoked = 令牌已吊销。
done-expired = 会话已过期，请重新登录。
done-password-changed = 密码已修改，其他会话已退出。
done-app-created = 应用已创建，接下来请添加端点。
done-circuit-reset = 本应用的熔断已解除。
done-disabled = 端点已停用。
done-enabled = 端点已启用，可以点击“恢复”补发错过的事件。
done-test-sent = 正在发送测试事件。
done-endpoint-fixed = 端点已保存，现在可以重试或重放这次投递。
done-retried = 已安排立即投递；如遇暂停、限流等情况，仍需继续等待。
done-cancelled = 投递已取消。
done-backlog-cancelled = 待投递的记录已取消。
done-backlog-retried = 已安排立即重试；如果端点处于暂停、限流或熔断状态，仍需继续等待。
done-backlog-not-retried = 没有等待重试的投递。表中列出了待投递记录的等待原因。
done-recovered = 恢复已开始。待重试的投递将立即发送，其余由本次重放补发。
done-replayed = 事件已加入队列，将重新发送。
done-replayed-nowhere = 没有与该事件匹配的已启用端点，因此未发送。

## 拉取端点、转换后的请求和证书

pull-endpoint = 拉取端点 { $name }
new-pull-endpoint = 新建拉取端点
    .help = 拉取端点没有 URL。由你的程序来取投递，因此不需要公网地址。
how-to-receive = 接收投递
    .help = 用端点的访问令牌获取投递，逐条处理，然后用回执确认。
pull-token = 访问令牌
    .help = 请把它保存在消费者能读取的位置。它只能用于接收此端点的投递。
rotate-token = 更换令牌
    .question = 更换此端点的访问令牌？
    .help = 旧令牌会立即失效。在消费者换用新令牌之前，投递会一直等待。
token-rotated = 令牌已更换
transformed-request = 转换后发送的内容：
start-of-body = 这是 { $count } 字节的开头部分。
script-cannot-set = 脚本不能设置以下内容，已忽略：{ $name }
valid-until = 有效期至
certificate-expired = 已过期
certificate-expires-soon = 即将过期

## Erasure

erasure = 清除任务
erased = 已清除
    .help = 事件内容、响应和请求头已被清除任务或内容保留期移除，此事件无法重放。
erase = 清除
    .help = 这些事件的内容、响应和请求头将被移除，待投递的记录将被取消。此操作无法撤销。
new-erasure = 新建清除任务
    .help = 请用三种方式之一选择事件。清除前会先统计数量。
no-erasures = 还没有清除任务
    .help = 当有人要求删除其数据时，可在此新建。
count-events = 统计事件数量
erasure-would-erase = 将清除 { $count } 个事件。
erasure-count-is-partial = 统计尚未完成，实际数量可能更多。
events-erased = 已清除的事件
erased-by-eventIds = 按事件 ID
erased-by-resourceId = 按资源 ID
erased-by-contains = 按文本
