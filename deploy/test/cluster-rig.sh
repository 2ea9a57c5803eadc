# shellcheck shell=bash
# What `cluster` stands on: a scratch copy of the compose project, clients of its gateway, and a steady load.

readonly PATIENCE=180 CLIENTS=6

step() { echo "== ${SECONDS}s: $1"; }

fail() {
  echo "FAILED: $1" >&2
  exit 1
}

# usage: expect_text TEXT PART...
expect_text() {
  local part
  for part in "${@:2}"; do
    [[ $1 == *"$part"* ]] || fail "Expected '$part' in: $1"
  done
}

# usage: eventually WHAT COMMAND...     Prints what the command printed when it succeeded.
eventually() {
  local deadline=$((SECONDS + PATIENCE)) output
  until output=$("${@:2}" 2>&1); do
    [ $SECONDS -lt $deadline ] || fail "Waited in vain for $1. $output"
    sleep 0.2
  done
  printf %s "$output"
}

# The project

# It sees only the scratch .env, so a provider's key in this shell cannot reach it.
compose() {
  local cleared=() name
  for name in $(compgen -e | grep -E '_API_KEY$|_BOT_TOKEN$|^BATON_|^OTEL_|^RUST_LOG$'); do cleared+=(-u "$name"); done
  # shellcheck disable=SC2086 # It may be two words.
  env "${cleared[@]}" $COMPOSE --profile demo "$@"
}

# usage: inside SERVICE COMMAND...
inside() { docker exec "$(eventually "a healthy $1" healthy "$1")" "${@:2}" </dev/null; }

healthy() {
  docker ps --quiet --filter=label=com.docker.compose.{"project=$COMPOSE_PROJECT_NAME","service=$1"} \
    --filter health=healthy | sed -n 1p | grep .
}

# usage: database_admits PASSWORD     Not over loopback, which the server trusts.
database_admits() { inside postgres sh -c "PGPASSWORD=$1 psql --host=\$(hostname -i) --username=baton --command=''"; }

has_logged() { grep -q "$2" <(docker logs "$1" 2>&1); }

quietly() { "$@" >quiet.log 2>&1 || fail "$(tail -n 30 quiet.log)"; }

scale_runners() { quietly compose up --detach --scale "subagent-runner=$1"; }

start_project() {
  local binaries
  binaries=$(realpath "${BINARIES:-${CARGO_TARGET_DIR:-${repository:?}/target}/debug}")
  if [ -z "${DEBIAN_IMAGE:-}" ] || [ -z "${POSTGRES_IMAGE:-}" ]; then "$repository/deploy/test/stand-ins/make"; fi
  export DEBIAN_IMAGE=${DEBIAN_IMAGE:-baton-stand-in/debian} POSTGRES_IMAGE=${POSTGRES_IMAGE:-baton-stand-in/postgres}
  export RUST_IMAGE=$DEBIAN_IMAGE PREBUILT=dist COMPOSE_PROJECT_NAME=baton-test-$$
  COMPOSE=${COMPOSE:-$(docker compose version >/dev/null 2>&1 && echo docker compose || echo docker-compose)}

  scratch=$(mktemp -d)
  cd "$scratch" || exit
  trap end_project EXIT
  cp -r "$repository"/{docker-compose.yml,.dockerignore,deploy} .
  install -D --strip --target-directory dist "$binaries"/{baton,baton-demo-model}
  # Any free port, and so few slots that one runner cannot carry the load.
  cat "$repository/.env.example" - >.env <<<$'BATON_PORT=0\nBATON_RUNNER_SLOTS=2'

  quietly compose build
  scale_runners 1
  find_gateway
}

find_gateway() {
  for service in gateway session-registry subagent-runner channel-adapter; do inside "$service" true; done
  gateway=http://$(compose port gateway 18789)
  inside gateway baton token | sed 's/^/Authorization: Bearer /' >authorization
}

end_project() {
  local status=$?
  touch stop
  jobs -p | xargs -r kill 2>/dev/null || true
  [ $status = 0 ] || compose logs --no-color --tail 20 >&2
  compose down --volumes --rmi local --timeout 1 >/dev/null 2>&1
  rm -rf "$scratch"
}

# The gateway

# usage: post PATH JSON [CURL-OPTION...]
post() {
  curl --silent --show-error --fail-with-body --max-time $PATIENCE --header @authorization --data "$2" "${@:3}" "$gateway$1"
}

# usage: holds METHOD REQUEST JQ-CONDITION
holds() { post "/dashboard/api/$1" "$2" | jq --exit-status "$3" >/dev/null; }

runners_are() { holds ListRunners '{}' ".runners | length == $1"; }

is_busy() { holds ListRunners '{}' ".runners | any(.host == \"$1\" and .busySlots > 0)"; }

default_model_is() { holds ListAgents '{}' ".agents[0].model | startswith(\"$1\")"; }

workspace_file() { inside subagent-runner grep . "workspace/$1"; }

# Has a runner carry out a command, as the `finally` step of a child, and prints the child's run id.
start_command() {
  local call='{tool: "sessions_spawn", args: {task: "List the workspace.", finally: [.]}}'
  post /tools/invoke "$(jq --raw-input "$call" <<<"$1")" | jq --raw-output --exit-status .result.runId
}

# Waits for that run, and prints the command's exit code and output.
outcome() {
  eventually "run $1 to end" holds GetRun "{\"runId\": \"$1\"}" .run.endTime
  post /dashboard/api/GetRun "{\"runId\": \"$1\"}" | jq --raw-output '.run.finally[0] | "\(.exitCode) \(.output)"'
}

# usage: command_says COMMAND PART...
command_says() { expect_text "$(outcome "$(start_command "$1")")" "${@:2}"; }

# The load

# Asks as a careful client does: again with the same request id until it has an answer.
ask_until_stopped() {
  local number=0 answer question='{"model": "baton/main", "messages": [{"role": "user", "content": "What is here?"}]}'
  until [ -e stop ]; do
    number=$((number + 1))
    answer=$(eventually "answer $1-$number" post /v1/chat/completions "$question" --header "Idempotency-Key: $1-$number")
    expect_text "$answer" "The coder looked."
    echo "$1-$number" >>answered
  done
}

start_load() {
  touch answered
  clients=()
  for client in $(seq $CLIENTS); do
    ask_until_stopped "client$client" &
    clients+=($!)
  done
}

answered_at_least() { [ "$(wc -l <answered)" -ge "$1" ]; }

# More answers than there can be requests in flight, so some were asked after this began.
load_goes_on() { eventually "more answers" answered_at_least $(($(wc -l <answered) + CLIENTS + 1)); }

stop_load() {
  touch stop
  for client in "${clients[@]}"; do wait "$client" || fail "A client did not get its answer."; done
  echo "$(wc -l <answered) delegations, none lost."
}
