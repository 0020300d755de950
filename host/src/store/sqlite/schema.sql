-- Times are milliseconds since 1970; keys are SHA-256 hashes.

-- For a rate, `groups` holds eight pairs of a little-endian expiry (8 bytes) and count (4 bytes).
-- For a budget it holds pairs of an expiry and an amount (8 bytes each). For a mark it is empty.
CREATE TABLE windows (
    key BLOB PRIMARY KEY,
    groups BLOB NOT NULL,
    expires INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX windows_by_expiry ON windows (expires);

CREATE TABLE records (
    key BLOB NOT NULL UNIQUE,
    owner BLOB NOT NULL,
    fingerprint BLOB NOT NULL,
    state TEXT NOT NULL,
    token INTEGER NOT NULL,
    process INTEGER NOT NULL,
    lease INTEGER NOT NULL,
    expires INTEGER NOT NULL,
    result BLOB NOT NULL DEFAULT x''
) STRICT;
CREATE INDEX records_by_expiry ON records (expires);
-- Each owner's entries lie on a page of their own, so a claim is spared writing one.
CREATE INDEX records_by_owner ON records (owner, expires) WHERE state <> 'running';

-- What each owner has in `records`. The empty owner is the sum.
CREATE TABLE usage (
    owner BLOB PRIMARY KEY,
    records INTEGER NOT NULL,
    bytes INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TRIGGER record_added AFTER INSERT ON records BEGIN
    INSERT INTO usage VALUES (new.owner, 1, 0), (x'', 1, 0)
    ON CONFLICT DO UPDATE SET records = records + 1;
END;

-- Two statements, since `IN` would build a table on each run.
CREATE TRIGGER result_stored AFTER UPDATE OF result ON records BEGIN
    UPDATE usage SET bytes = bytes + length(new.result) - length(old.result)
    WHERE owner = new.owner;
    UPDATE usage SET bytes = bytes + length(new.result) - length(old.result)
    WHERE owner = x'';
END;

CREATE TRIGGER record_removed AFTER DELETE ON records BEGIN
    UPDATE usage SET records = records - 1, bytes = bytes - length(old.result)
    WHERE owner IN (old.owner, x'');
    DELETE FROM usage WHERE owner = old.owner AND records = 0;
END;
