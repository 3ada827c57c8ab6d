-- Lists the URLs of logged attempts. The conversion that follows this script encrypts them, and the
-- next migration moves them to `endpoint_urls`.

CREATE TABLE clear_urls (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    endpoint_key INTEGER NOT NULL,
    -- Null means the endpoint's current URL.
    callback_url TEXT,
    sealed BLOB
) STRICT;

INSERT INTO clear_urls (endpoint_key, callback_url)
SELECT DISTINCT d.endpoint_key, a.callback_url
FROM attempts a JOIN deliveries d ON d.key = a.delivery_key;

INSERT INTO clear_urls (endpoint_key) SELECT key FROM endpoints WHERE deleted_at IS NULL;

CREATE INDEX clear_urls_by_endpoint ON clear_urls (endpoint_key);
