# shellcheck shell=bash
# Runs Prometheus, and puts the dashboards' queries to it as Grafana would. Source it after
# harness.sh, with `dashboards` set to the project's folder of that name.

: "${dashboards:?}"

# Uses the example configuration, with only its target and its intervals changed.
start_prometheus() {  # TARGET
  sed -e "s/127.0.0.1:9470/$1/; s/_interval: 30s/_interval: 500ms/" \
    "$dashboards/prometheus/prometheus.yml" >prometheus.yml
  expect grep -qF "[\"$1\"]" prometheus.yml || return
  cp "$dashboards/prometheus/alerts.yaml" .
  : >prometheus.log
  prometheus --config.file=prometheus.yml --storage.tsdb.path=tsdb \
    --web.listen-address=127.0.0.1:0 2>prometheus.log &
  eventually grep -q 'Server is ready' prometheus.log || return
  eventually grep -q 'msg="Listening on"' prometheus.log || return
  api=http://$(grep -oP 'msg="Listening on" address=\K\S+' prometheus.log)/api/v1
}

prometheus_get() { curl -sSG --noproxy '*' -m 10 "$api/$1" "${@:2}"; }  # PATH [CURL_FLAG...]
query() { prometheus_get query --data-urlencode "query=$1"; }
has_data() { [[ $(query "$1") == *'"result":[{'* ]]; }  # QUERY

# The jq function `fill` replaces the variables that the object $values has.
# shellcheck disable=SC2016
fill='def fill($values): gsub("\\$(?<name>\\w+)"; $values[.name] // "$\(.name)");'

# Prints the first of the values that Grafana would offer.
first_option() {  # QUERY REGEX
  if [[ $1 =~ ^label_values\((.*),\ ([a-z]+)\)$ ]]; then
    prometheus_get "label/${BASH_REMATCH[2]}/values" --data-urlencode "match[]=${BASH_REMATCH[1]}" |
      jq -er '.data[0]'
  elif [[ $1 =~ ^query_result\((.*)\)$ ]]; then
    query "${BASH_REMATCH[1]}" | jq -er --arg regex "${2:1:-1}" '.data.result[0].metric // {}
      | to_entries | map("\(.key)=\"\(.value)\"") | join(", ") | match($regex).captures[0].string'
  else
    return 1
  fi
}

# Resolves the variables into `values`, runs every panel's queries, and leaves in answers.json one
# object for each query. A row's `value` is the mean of its line, if it is one.
open_dashboard() {  # NAME [VARIABLE=VALUE...]
  local file=$dashboards/json/railcheck-$1.json name all regex text value choice
  values='{"__rate_interval": "4s", "__range": "2m"}'
  while IFS=$'\x1f' read -r name all regex text; do
    text=$(jq -rn --arg text "$text" "$fill \$text | fill($values)")
    value=$(first_option "$text" "$regex") || fail "$1: the variable $name has no value: $text"
    value=${all:-$value}
    for choice in "${@:2}"; do
      if [[ $choice == "$name="* ]]; then value=${choice#*=}; fi
    done
    values="${values%\}}, \"$name\": \"$value\"}"
  done < <(jq -r '.templating.list[] | select(.type == "query")
    | [.name, .allValue // "", .regex // "", .query] | join("\u001f")' "$file")

  jq "$fill [.panels[] | {title, type} + .targets[] | .expr |= fill($values)]" "$file" >queries.json
  jq -r --arg api "$api" --argjson now "$EPOCHSECONDS" '.[]
    | if .range then "query_range?start=\($now - 120)&end=\($now)&step=1&" else "query?" end
      + "query=\(.expr | @uri)" | "url = \"\($api)/\(.)\""' queries.json |
    curl -gsS --noproxy '*' -m 10 --config - >replies.json
  jq -s --slurpfile queries queries.json '. as $replies | $queries[0] | to_entries | map(
    $replies[.key] as $reply | .value + {error: $reply.error, rows: [$reply.data.result[]?
      | .metric + {value: ([(.values // [.value])[][1] | tonumber] | add / length)}]})' \
    replies.json >answers.json
}

# Names each row of a panel of the open dashboard by LABELS, as host/rail, and holds it to a TEST:
#   exactly NAME...          these are all the rows
#   includes NAME...         these are among them
#   highest|lowest NAME...   one of these is beyond every other row
shows() {  # PANEL LABELS TEST NAME...
  local wrong
  wrong=$(jq -r --arg panel "$1" --arg labels "$2" --arg test "$3" '
    $ARGS.positional as $names
    | [.[] | select(.title == $panel).rows[]
        | {name: ([.[$labels | split("/")[]] | tostring] | join("/")), value}]
    | def beyond(sign): map(select(.name | IN($names[])).value * sign) as $named
        | $named != [] and ($named | max) > (map(select(.name | IN($names[]) | not).value * sign) | max);
      select({exactly: (map(.name) | sort == ($names | sort)), includes: ($names - map(.name) == []),
              highest: beyond(1), lowest: beyond(-1)}[$test] | not)
    | "[\(map("\(.name)=\(.value)") | join(" "))]"' answers.json --args "${@:4}") || wrong="no answer"
  [[ -z $wrong ]] || fail "'$1' should show $3 ${*:4}, and has $wrong"
}

# Fails with each line that the jq program prints.
none() {  # WHAT JQ_PROGRAM FILE...
  local found
  found=$(jq -r "${@:2}") || found="jq failed"
  [[ -z $found ]] || fail "$1: $found"
}
