## States

status-PENDING = 待投递
status-SUCCEEDED = 成功
status-FAILED = 失败
status-DROPPED = 已丢弃
endpoint-ACTIVE = 已启用
endpoint-DISABLED = 已停用
circuit-CLOSED = 未熔断
circuit-OPEN = 熔断中
circuit-HALF_OPEN = 熔断半开
ordering-NONE = 不保证顺序
ordering-ENDPOINT = 按顺序逐条投递
ordering-RESOURCE = 同一资源按顺序投递
replay-RUNNING = 进行中
    .help = 离开此页面后仍会继续。
replay-COMPLETED = 已完成
    .help = 该时间范围内的事件已全部扫描完毕。
replay-STOPPED = 已停止
    .help = 已创建的投递仍会发送。
role-publisher = 发布者
    .help = 只能发布事件。
role-portal = 门户
    .help = 管理单个应用的端点，并查看其日志。
role-developer = 开发者
    .help = 管理所属租户的应用、来源和令牌。
role-admin = 管理员
    .help = 可在全部租户中执行任何操作。

## Why a pending delivery is waiting

sending = 发送中
    .help = 此投递正在发送或即将发送。
wait-ENDPOINT_DISABLED = 端点已停用
    .help = 如果下次尝试时端点仍处于停用状态，此投递将被丢弃。
wait-PAUSE = 已暂停
    .help = 端点已暂停。如需提前发送，请编辑端点并清空“暂停至”。
wait-RETRY_AFTER = 接收方要求等待
    .help = 接收方返回了状态码 429 和 Retry-After 头。在这段时间内（最长 10 分钟）不会向它发送任何请求。等待不消耗重试次数。
wait-CONSUMER = 等待消费者
    .help = 此拉取端点的某个消费者正持有这次投递，或者还没有消费者来取。等待不消耗重试次数。
wait-CIRCUIT = 熔断中
    .help = 失败次数过多，已触发熔断。此投递会等到探测请求成功后再发送，等待期间不消耗重试次数。
wait-ORDER = 等待前序投递
    .help = 此端点按顺序接收事件。重试或取消最早的那条待投递记录即可继续。
wait-RETRY = 等待重试
    .help = 上次尝试失败，稍后会自动重试。如果问题已修复，也可以立即重试。
wait-SCHEDULE = 定时发送
    .help = 该事件指定了稍后的投递时间，或发布于熔断期间。
wait-RATE_LIMIT = 速率限制
    .help = 正在发送，或因端点的速率限制或并发限制而排队。
wait-CONCURRENCY = 并发限制
    .help = 正在发送，或在等待该端点的其他尝试结束。

## Why a delivery ended

reason-FINAL_STATUS = 被拒绝，不再重试
    .help = 接收方返回了此协议不会重试的状态码。请修复问题后重放事件。
reason-RETRIES_EXHAUSTED = 重试次数已用完
    .help = 所有尝试均已失败。请修复问题后重放事件。
reason-EXPIRED = 已过期
    .help = 这次投递的等待时间超过了端点允许的时长。如果仍要发送该事件，请重放。
reason-NO_ACTIVE_ENDPOINT = 没有匹配的已启用端点
    .help = 发布时没有已启用的端点订阅该类型和来源的事件。请添加或启用端点后重放。
reason-ENDPOINT_DISABLED = 端点已停用
    .help = 本应发送时端点处于停用状态。请启用端点后，在端点页面点击“恢复”。
reason-ENDPOINT_DELETED = 端点已删除
    .help = 端点在此投递完成前已被删除。重放时，事件会发往应用现有的端点。
reason-CANCELLED = 已取消
    .help = 此投递已被手动取消。如仍需发送，请重放事件。
reason-FILTERED = 被过滤
    .help = 事件的正文不符合端点的过滤器，或者被端点的转换取消。如需发送，请修改后重放该事件。
reason-STALE = 已过时
    .help = 同一资源已有较新的事件发往该端点，因此跳过了此事件。

## Why an attempt failed, and how to fix it

failure-DNS = 域名无法解析
    .help = URL 中的域名无法解析。请检查拼写和 DNS 记录。
failure-BLOCKED_ADDRESS = 地址被拦截
    .help = URL 未使用 HTTPS 或解析到非公网地址，请求已被 SSRF 防护拦截。请改用公网 HTTPS 地址，或请运维人员放行。
failure-CONNECT = 连接失败
    .help = 连接被拒绝或主机不可达。请确认接收方正在运行，且 URL 中的端口正确。
failure-CONNECT_TIMEOUT = 连接超时
    .help = 未能及时建立连接。请确认防火墙已放行本服务器。
failure-TLS = TLS 错误
    .help = 无法建立安全连接。证书须在有效期内、与域名匹配，并带有完整的证书链。
failure-READ_TIMEOUT = 响应超时
    .help = 接收方耗时过长，但可能已经处理了事件。建议先保存事件并返回响应，再处理业务。
failure-PROTOCOL = 响应异常
    .help = 连接中断，或响应不是有效的 HTTP 响应。请查看接收方日志中是否有崩溃记录，并检查 URL 的协议和端口。
failure-STATUS = 状态码异常
    .help = 只有接收方返回 2xx 状态码，且聊天服务没有在响应中报告错误，投递才算成功。
failure-TRANSFORMATION = 转换失败
    .help = 端点的脚本抛出了异常或超出了限制，因此没有发送任何内容。修复脚本后，下一次尝试就会使用它。
failure-AUTH = 没有访问令牌
    .help = 无法获取 OAuth2 访问令牌。请检查端点的令牌 URL、客户端 ID、客户端密钥和权限范围。
failure-NACK = 消费者报告失败
    .help = 消费者收到了这次投递，但报告无法处理。请在它的消息或日志中查找原因。
failure-LEASE_EXPIRED = 租约已到期
    .help = 消费者没有及时确认这次投递，但它仍可能已经处理了该事件。请检查它是否在运行，或申请更长的租约。
http-3xx = 被重定向
    .help = 投递不会跟随重定向。请把 URL 改为最终地址；常见原因是末尾斜杠或登录页。
http-4xx = 被拒绝
    .help = 接收方拒绝了请求，原因请看其响应或日志。
http-401 = 未通过认证
    .help = 接收方可能仍在使用旧的签名密钥，或需要认证凭据。请核对密钥，并确认验签使用的是原始请求体。
http-403 = 禁止访问
    .help = 请求可能被验签、防火墙或 CSRF 防护拦截。请核对签名密钥，并在防火墙和 CSRF 防护中放行该路由。
http-404 = 路径不存在
    .help = 接收方没有这个路由。请检查 URL 的路径。
http-405 = 不接受 POST
    .help = 该路由必须接受 POST 请求。
http-410 = 已永久移除
    .help = 接收方表示该 URL 已永久移除。使用 standard 协议时，端点会因此停用。
http-413 = 请求体过大
    .help = 请求体超出了接收方的限制。请调高接收方或其代理的请求大小上限。
http-429 = 请求过多
    .help = 接收方正在限流。请为端点设置低于接收方限额的速率限制。
http-5xx = 接收方出错
    .help = 接收方内部出错，或其代理无法连接到后端服务。请查看接收方在本次尝试前后的日志。

## Why a source didn't forward a request

outcome-NOT_HTTPS = 未使用 HTTPS
    .help = 请求未通过 HTTPS 发送。请向发送方提供 https:// 地址。如果服务器位于代理之后，运维人员需设置 --trusted-proxy。
outcome-TOO_LARGE = 请求过大
    .help = 请求超出了大小限制。
outcome-INCOMPLETE = 请求不完整
    .help = 请求体传输中断或过慢，需要发送方重试。
outcome-MALFORMED = 格式错误
    .help = 签名有效，但请求体不是该发送方应有的格式。
outcome-HANDSHAKE = URL 已验证
    .help = 发送方验证了 URL 或发送了 GET 请求，已得到所需的应答，未存储事件。
outcome-NO_SECRET = 尚无密钥
    .help = 请添加发送方的签名密钥。在此之前，其 Webhook 请求会收到 503，以便发送方稍后重试。
outcome-BAD_SIGNATURE = 签名无效
    .help = 此来源的所有密钥都无法验证该请求。
outcome-BAD_TIMESTAMP = 时间戳无效
    .help = 签名中的时间戳与本服务器时间相差过大。请检查双方的时钟。
outcome-UNAVAILABLE = 未能保存
    .help = 服务器未能保存，已要求发送方重试。
outcome-DUPLICATE = 重复
    .help = 此事件此前已收到，因此忽略了这次重复的请求。
outcome-STALE = 已过时
    .help = 此前已收到同一资源较新的事件，因此跳过了此事件。

## History

action-ENDPOINT_CREATED = 创建端点
action-ENDPOINT_UPDATED = 修改端点
action-ENDPOINT_DISABLED = 停用端点
action-ENDPOINT_ENABLED = 启用端点
action-ENDPOINT_DELETED = 删除端点
action-SECRET_READ = 读取密钥
action-SECRET_ROTATED = 轮换密钥
action-CIRCUIT_OPENED = 开始熔断
action-CIRCUIT_CLOSED = 解除熔断
cause-FAILED_TOO_LONG = 持续失败时间过长。
cause-RECEIVER_GONE = 接收方表示该地址已永久移除。
cause-NO_CONSUMER = 太长时间没有消费者来取它的投递。
cause-TOO_MANY_FAILURES = 失败次数过多。
cause-PROBE_SUCCEEDED = 探测成功。
cause-RESET = 熔断已被手动解除。
actor-USER = 用户
actor-TOKEN = 令牌
actor-ADMIN_TOKEN = 管理员令牌
actor-HOOKPOST = 系统自动
