## States

status-PENDING = 待投递
status-SUCCEEDED = 成功
status-FAILED = 失败
status-DROPPED = 已丢弃
endpoint-ACTIVE = 已启用
endpoint-DISABLED = 已停用
circuit-CLOSED = 未熔断
circuit-OPEN = 熔断中
circuit-HALF_OPEN = 探测中
ordering-NONE = 不保证顺序
ordering-ENDPOINT = 逐条投递
ordering-RESOURCE = 同一资源逐条投递
replay-RUNNING = 进行中
    .help = 离开此页面后仍会继续。
replay-COMPLETED = 已完成
    .help = 该时间范围内的事件已全部检查完毕。
replay-STOPPED = 已停止
    .help = 已产生的投递仍会发送。
role-publisher = 发布者
    .help = 只能发布事件。
role-portal = 门户
    .help = 管理单个应用的端点，并查看其日志。
role-developer = 开发者
    .help = 管理所属租户的应用、来源和令牌。
role-admin = 管理员
    .help = 可在全部租户中执行任何操作。

## What holds a pending delivery

sending = 发送中
    .help = 正在发送，或即将轮到它。
hold-ENDPOINT_DISABLED = 端点已停用
    .help = 除非提前启用端点，否则轮到它发送时会被丢弃。
hold-PAUSE = 已暂停
    .help = 端点已暂停。如需提前发送，请编辑端点并清除暂停时间。
hold-CIRCUIT = 熔断中
    .help = 失败次数过多，正在等待探测成功，期间不消耗尝试次数。
hold-ORDER = 前序投递
    .help = 此端点按顺序接收事件。重试或取消最早的那条待投递记录即可继续。
hold-RETRY = 下次尝试
    .help = 上次尝试失败，稍后会自动重试。排除原因后也可以立即重试。
hold-SCHEDULE = 定时发送
    .help = 该事件指定了稍后的投递时间，或发布于熔断期间。
hold-RATE_LIMIT = 限速排队
    .help = 正在发送，或因端点的速率上限（及并发上限）而排队。
hold-CONCURRENCY = 并发排队
    .help = 正在发送，或在等待该端点的其他尝试结束。

## Why a delivery ended

reason-FINAL_STATUS = 被拒绝，不再重试
    .help = 接收方返回了此协议不会重试的状态码。请排除原因后重放。
reason-RETRIES_EXHAUSTED = 重试次数已用完
    .help = 全部尝试均告失败。请排除原因后重放。
reason-NO_ACTIVE_ENDPOINT = 没有端点需要它
    .help = 发布时没有已启用的端点订阅该类型。请添加或启用端点后重放。
reason-ENDPOINT_DISABLED = 端点已停用
    .help = 本应发送时端点处于停用状态。请启用后在端点页面使用“恢复”。
reason-ENDPOINT_DELETED = 端点已删除
    .help = 端点在发送前已被删除。重放会发往现有的端点。
reason-CANCELLED = 已取消
    .help = 有人放弃了这次投递。如仍需发送，请重放。
reason-FILTERED = 被过滤
    .help = 请求体不符合端点的过滤条件。可修改条件后重放。
reason-STALE = 已过时
    .help = 此前已有同一资源更新的事件发往该端点。

## Why an attempt failed, and the remedy

failure-DNS = 域名无法解析
    .help = URL 中的域名无法解析。请检查拼写和 DNS 记录。
failure-BLOCKED_ADDRESS = 地址不被允许
    .help = URL 指向非公网地址，或未使用 HTTPS。请改用公网 HTTPS 地址，或请运维人员放行。
failure-CONNECT = 无法连接
    .help = 连接被拒绝。请确认接收方正在运行，且 URL 中的端口正确。
failure-CONNECT_TIMEOUT = 连接超时
    .help = 未能及时建立连接。请确认防火墙已放行本服务器。
failure-TLS = TLS 失败
    .help = 无法建立安全连接。证书须在有效期内、与域名匹配，并带有完整的证书链。
failure-READ_TIMEOUT = 响应超时
    .help = 接收方耗时过长，但可能已经处理了事件。建议先保存事件并返回响应，再处理业务。
failure-PROTOCOL = 响应异常
    .help = 连接中断，或响应不是 HTTP。请查看接收方是否崩溃，并检查 URL 的协议和端口。
failure-STATUS = 未被接收
    .help = 只有 2xx 状态码才算成功。
http-3xx = 被重定向
    .help = 投递不会跟随重定向。请把 URL 改为最终地址；常见原因是末尾斜杠或登录页。
http-4xx = 被拒绝
    .help = 接收方拒绝了请求，原因请看其响应或日志。
http-401 = 未通过认证
    .help = 接收方可能仍在使用旧密钥，或需要凭据。请核对密钥，并确认它对原始字节验签。
http-403 = 禁止访问
    .help = 请求被验签、防火墙或 CSRF 防护拦下。请核对密钥，并为该路由放行。
http-404 = 路径不存在
    .help = 接收方没有这个路由。请检查 URL 的路径。
http-405 = 不接受 POST
    .help = 该路由必须接受 POST 请求。
http-410 = 已永久移除
    .help = 接收方表示该 URL 已永久移除。使用 standard 协议时，端点会因此停用。
http-413 = 请求体过大
    .help = 请调高接收方或其代理的请求大小上限。
http-429 = 请求过多
    .help = 接收方正在限流。请为端点设置更低的速率上限。
http-5xx = 接收方出错
    .help = 接收方内部出错，或其代理后的服务不可用。请查看它在该时刻的日志。

## Why a source didn't forward a request

outcome-NOT_HTTPS = 不是 HTTPS
    .help = 请向发送方提供 https 地址。如果前面有代理，运维人员需设置 --trusted-proxy。
outcome-TOO_LARGE = 请求过大
    .help = 运维人员可以调高 --max-inbound-size。
outcome-INCOMPLETE = 请求不完整
    .help = 请求体中断或传输过慢，发送方应会重试。
outcome-NO_SECRET = 尚无密钥
    .help = 添加发送方的密钥之前，其 Webhook 会收到 503，以便稍后重试。
outcome-BAD_SIGNATURE = 签名错误
    .help = 没有与之匹配的密钥。请复制发送方当前的密钥，并核对签名方案。
outcome-BAD_TIMESTAMP = 时间不符
    .help = 签名中的时间偏差超过五分钟。请检查双方的时钟。
outcome-UNAVAILABLE = 未能保存
    .help = 服务器未能保存，已要求发送方重试。
outcome-DUPLICATE = 重复
    .help = 此前已收到并转发过。
outcome-STALE = 已过时
    .help = 此前已收到同一资源更新的事件。

## History

action-ENDPOINT_CREATED = 创建端点
action-ENDPOINT_UPDATED = 修改端点
action-ENDPOINT_DISABLED = 停用端点
action-ENDPOINT_ENABLED = 启用端点
action-ENDPOINT_DELETED = 删除端点
action-SECRET_ROTATED = 更换密钥
action-CIRCUIT_OPENED = 开始熔断
action-CIRCUIT_CLOSED = 解除熔断
because-FAILED_TOO_LONG = 持续失败时间过长。
because-RECEIVER_GONE = 接收方表示该地址已永久移除。
because-TOO_MANY_FAILURES = 失败次数过多。
because-PROBE_SUCCEEDED = 探测成功。
because-RESET = 手动解除。
actor-USER = 用户
actor-TOKEN = 令牌
actor-ADMIN_TOKEN = 管理员令牌
actor-HOOKPOST = 系统自动
