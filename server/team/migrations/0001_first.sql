-- The same SQL runs on SQLite and on PostgreSQL, so columns are BIGINT or TEXT, and never null.
-- What no query filters on is kept as JSON, in the form in which the API returns it.

CREATE TABLE projects (
    name TEXT PRIMARY KEY,
    settings TEXT NOT NULL
);

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    -- The hash of the secret, or 'sso:' and the name that the proxy sends.
    lookup TEXT NOT NULL UNIQUE,
    token TEXT NOT NULL
);

CREATE TABLE sign_ins (
    lookup TEXT PRIMARY KEY,
    token TEXT NOT NULL REFERENCES tokens ON DELETE CASCADE,
    expires_ms BIGINT NOT NULL
);

CREATE TABLE captures (
    id TEXT PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects,
    hash TEXT NOT NULL,
    branch TEXT NOT NULL,
    series TEXT NOT NULL,
    ordered_ms BIGINT NOT NULL,
    uploaded_ms BIGINT NOT NULL,
    pinned BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    search TEXT NOT NULL,
    entry TEXT NOT NULL,
    folders TEXT NOT NULL,
    UNIQUE (project, hash)
);
CREATE INDEX captures_by_upload ON captures (uploaded_ms, id);
CREATE INDEX captures_by_series ON captures (project, branch, series, ordered_ms, uploaded_ms);
CREATE INDEX captures_by_size ON captures (project, bytes);

CREATE TABLE profiles (
    capture TEXT PRIMARY KEY REFERENCES captures ON DELETE CASCADE,
    profile TEXT NOT NULL
);

CREATE TABLE attachments (
    id TEXT PRIMARY KEY,
    capture TEXT NOT NULL REFERENCES captures ON DELETE CASCADE,
    project TEXT NOT NULL,
    bytes BIGINT NOT NULL,
    attachment TEXT NOT NULL
);
CREATE INDEX attachments_by_capture ON attachments (capture);

CREATE TABLE comments (
    id TEXT PRIMARY KEY,
    capture TEXT NOT NULL REFERENCES captures ON DELETE CASCADE,
    author TEXT NOT NULL,
    created_ms BIGINT NOT NULL,
    comment TEXT NOT NULL
);
CREATE INDEX comments_by_capture ON comments (capture);

CREATE TABLE shares (
    id TEXT PRIMARY KEY,
    lookup TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL,
    expires_ms BIGINT NOT NULL,
    share TEXT NOT NULL
);

CREATE TABLE steps (
    capture TEXT PRIMARY KEY REFERENCES captures ON DELETE CASCADE,
    project TEXT NOT NULL,
    branch TEXT NOT NULL,
    ordered_ms BIGINT NOT NULL,
    acknowledged_by TEXT NOT NULL,
    calls_left BIGINT NOT NULL,
    call_after_ms BIGINT NOT NULL,
    step TEXT NOT NULL
);
CREATE INDEX steps_by_branch ON steps (project, branch, ordered_ms);

CREATE TABLE uploads (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    resume TEXT NOT NULL,
    project TEXT NOT NULL,
    bytes BIGINT NOT NULL,
    received BIGINT NOT NULL,
    touched_ms BIGINT NOT NULL,
    request TEXT NOT NULL,
    -- Empty until it is finished. It is kept for a client that missed the reply.
    result TEXT NOT NULL
);

CREATE TABLE chunks (
    upload TEXT NOT NULL REFERENCES uploads ON DELETE CASCADE,
    start BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    PRIMARY KEY (upload, start)
);

-- Folders of the object store that nothing refers to. A writer lists its folders here before it writes, and
-- takes them out in the transaction that refers to them. So a crash leaves nothing behind for good.
CREATE TABLE litter (
    id TEXT PRIMARY KEY,
    folders TEXT NOT NULL,
    due_ms BIGINT NOT NULL
);
