#!/bin/sh
# The life of one worktree. This runs in the checkout that it is made from, with STORE, NAME, BASE and SUBJECT set.
#
# The file $ready exists only while the worktree is whole. Without it, a folder is a leftover of a crash, whose missing
# files must not be committed as deletions. `git worktree prune` is never used: under confinement it cannot see the
# user's other worktrees, and would take them for gone.
set -eu
tree=$STORE/worktrees/$NAME
ready=$tree.ready
branch=baton/$NAME

git() {
  command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c commit.gpgSign=false -c gc.auto=0 \
    -c maintenance.auto=false -c core.quotePath=false "$@"
}

fail() {
  echo "$1"
  exit 1
}

tip() {
  git rev-parse --verify --quiet "refs/heads/$branch"
}

clear_away() {
  rm -f "$ready"
  [ ! -e "$tree" ] || { chmod -R u+w "$tree" 2>/dev/null; rm -rf "$tree"; }
  git worktree remove --force --force "$tree" 2>/dev/null || true
}

# A branch that holds work is never removed.
drop_unused() {
  if at=$(tip) && [ "$at" = "${BASE:-$at}" ]; then
    git branch --quiet -D "$branch" >/dev/null || true
  fi
  if rmdir "$STORE/worktrees" 2>/dev/null && [ "$(ls -A "$STORE")" = .gitignore ]; then
    rm "$STORE/.gitignore"
    rmdir "$STORE" 2>/dev/null || true
  fi
}

add() {
  mkdir -p "$STORE/worktrees" && { [ -s "$STORE/.gitignore" ] || echo '*' >"$STORE/.gitignore"; } && clear_away &&
    { tip >/dev/null || git branch --no-track "$branch" "${BASE:-HEAD}"; } &&
    git worktree add --quiet --force --force "$tree" "$branch"
}

check_out() {
  git --version >/dev/null 2>&1 || fail "a worktree needs git; install it, or spawn without worktree"
  [ "$(git rev-parse --is-inside-work-tree 2>/dev/null)" = true ] ||
    fail "a worktree needs a git repository, and $PWD is in none; give a cwd that is, or spawn without worktree"
  git rev-parse --verify --quiet HEAD >/dev/null ||
    fail "a worktree needs a commit to begin at, and $PWD has none; commit first, or spawn without worktree"
  if [ ! -e "$ready" ] || [ ! -d "$tree" ]; then
    # Git can trip over the half-written entry of a worktree that another child is adding.
    if ! error=$(add 2>&1) && ! { sleep 1; error=$(add 2>&1); }; then
      clear_away
      drop_unused
      fail "the worktree could not be made: $(echo "$error" | tail -n 1)"
    fi
    : >"$ready"
  fi
  folder=$tree/$(git rev-parse --show-prefix)
  mkdir -p "$folder"
  printf '\0%s\0%s\0' "${folder%/}" "${BASE:-$(tip)}"
  git --no-optional-locks status --porcelain 2>/dev/null | head -n 1
}

commit() (
  [ -e "$tree/.git" ] || git worktree repair >/dev/null 2>&1 || true
  cd "$tree"
  # Without its own .git, git would find the main checkout above, and commit the user's changes.
  [ "$(git rev-parse --show-toplevel 2>/dev/null)" = "$(pwd -P)" ] || fail "$tree is no longer a worktree; its files are kept"
  lock=$(git rev-parse --git-path index.lock)
  [ ! -e "$lock" ] || { sleep 3; rm -f "$lock"; }
  if [ "$(git symbolic-ref --quiet HEAD || true)" != "refs/heads/$branch" ]; then
    # The child has moved to another branch, which may be the user's. What its own held until then is kept too.
    if tip >/dev/null && ! git merge-base --is-ancestor "$branch" HEAD; then
      git branch "$branch-$(git rev-parse --short "$branch")" "$branch" 2>/dev/null || true
    fi
    git update-ref "refs/heads/$branch" HEAD
    git symbolic-ref HEAD "refs/heads/$branch"
  fi
  git add --all
  if ! git diff --cached --quiet || git rev-parse --verify --quiet MERGE_HEAD >/dev/null; then
    git config user.email >/dev/null || export EMAIL=baton@localhost
    git config user.name >/dev/null || export GIT_AUTHOR_NAME=Baton GIT_COMMITTER_NAME=Baton
    git commit --quiet --no-verify --allow-empty-message --message "$SUBJECT"
  fi
)

save() {
  { [ -e "$ready" ] && [ -d "$tree" ]; } || fail "its worktree $tree is gone"
  commit
  printf '\0%s\0' "$branch"
  git diff --name-only "$BASE" "$branch" -- 2>/dev/null | head -n 100
  printf '\0'
  git diff --no-color --no-ext-diff --no-textconv "$BASE" "$branch" -- 2>/dev/null | head -c 900000
}

remove() {
  if [ -e "$ready" ] && [ -d "$tree" ]; then
    commit
    # A commit holds only the name of a repository inside the worktree, and none of its work.
    [ -z "$(find "$tree" -mindepth 2 -name .git | head -n 1)" ] || [ -z "$(git -C "$tree" ls-files --stage | grep '^160000' | head -n 1)" ] ||
      fail "$tree holds another git repository, so it is kept; remove it yourself"
  fi
  clear_away
  drop_unused
}
