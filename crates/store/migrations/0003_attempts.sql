-- A resume looks for the children of a run that has ended, which the index of busy runs no longer has.
CREATE INDEX runs_by_parent ON runs (parent, id) WHERE parent IS NOT NULL;
