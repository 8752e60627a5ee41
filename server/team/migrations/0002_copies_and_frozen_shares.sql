-- Each new column has a default that means "not known yet", which the server fills in while it runs.
-- The rows of an older backup therefore need no other treatment than those of an older catalog.

-- A hash of the measurements alone, which a stripped copy has in common with its original.
ALTER TABLE captures ADD COLUMN run TEXT NOT NULL DEFAULT '';
-- For a copy, the id of its original. A copy is no point of its series.
ALTER TABLE captures ADD COLUMN copy_of TEXT NOT NULL DEFAULT '';
CREATE INDEX captures_by_run ON captures (project, run);
-- The dashboard's queries are answered from this index alone, so it needs each column that they name.
DROP INDEX captures_by_series;
CREATE INDEX captures_by_series ON captures (project, branch, series, ordered_ms, uploaded_ms, id, copy_of);

ALTER TABLE profiles ADD COLUMN version BIGINT NOT NULL DEFAULT 1;
CREATE INDEX profiles_by_version ON profiles (version);

-- The id of the token that made the link, or 'sso:' and the user's name.
ALTER TABLE shares ADD COLUMN owner TEXT NOT NULL DEFAULT '';
-- For each shared capture, the ids of the earlier captures that its comparisons learn the noise from.
ALTER TABLE shares ADD COLUMN history TEXT NOT NULL DEFAULT '';

-- The profiles that shares.history names. They outlive their captures, so that a link keeps its verdict.
CREATE TABLE share_profiles (
    share TEXT NOT NULL REFERENCES shares ON DELETE CASCADE,
    capture TEXT NOT NULL,
    profile TEXT NOT NULL,
    PRIMARY KEY (share, capture)
);
