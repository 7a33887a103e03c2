// These scripts are constants. Whatever comes from a resource reaches them as an argument.
import { PRELUDE } from './scripts.js';

/** The arguments are the address and service port of each member, in pairs. */
export const HAS_LEADER = `${PRELUDE}
while (($# > 0)); do
  if timeout 2 bash -c ': <"/dev/tcp/$0/$1"' "$1" "$2" 2>/dev/null; then exit 0; fi
  shift 2
done
fail "No member has been elected and opened its service port."
`;

/**
 * The arguments are the server's address, the folder of its copysets, the method and the pool's field with which mds is
 * asked for a copyset's members, and the address of each mds.
 *
 * This reads braft's status page, as curve_ops_tool does. Curve's tools would not do: curve_ops_tool calls a server
 * without copysets unhealthy, and curvefs_tool does not compare log indexes.
 */
export const HAS_CAUGHT_UP = `${PRELUDE}
address=$1 folder=$2 method=\${3:-} pool_field=\${4:-} mds=("\${@:5}")
# The gap in log entries that curve_ops_tool accepts.
margin=1000
declare -A own leaders

# Fills the named array with COPYSET.FIELD for each field on the given pages.
read_status() {
  local -n fields=$1
  local pages key value copyset=none
  pages=$(curl --silent --show-error --fail --globoff --noproxy '*' --max-time 10 "\${@:2}")
  while IFS=$' \\r' read -r key value _; do
    case $key in
      '['*']') copyset=\${key:1:-1} ;;
      *:) fields[$copyset.\${key%:}]=$value ;;
    esac
  done <<<"$pages"
}

# A replica that was moved while its server was down stays on the disk, with no leader, until mds purges it.
was_moved() {
  local query="{\\"$pool_field\\": $(($1 >> 32)), \\"copysetId\\": [$(($1 & 0xffffffff))]}" members
  local ip=\${address%:*} port=\${address##*:}
  ip=\${ip//[][]/}
  for member in "\${mds[@]}"; do
    members=$(curl --silent --fail --globoff --noproxy '*' --max-time 2 --header 'Content-Type: application/json' \\
      --data "$query" "http://$member/TopologyService/$method") || continue
    [[ $members == *'"csLocs":[{'* && ! $members =~ \\""$ip"\\",\\"(internal)?port\\":$port[,}] ]]
    return
  done
  return 1
}

read_status own "http://$address/raft_stat"
copysets=() urls=()
for path in "$folder"/*/; do
  [[ -d $path ]] || continue
  path=\${path%/}
  id=\${path##*/}
  [[ -n \${own[$id.state]:-} ]] || fail "Copyset $id is not loaded yet."
  [[ \${own[$id.state]} == LEADER ]] && leader=\${own[$id.peer_id]} || leader=\${own[$id.leader]:-0.0.0.0:0:0}
  if [[ $leader == 0.0.0.0:* ]]; then
    was_moved "$id" && continue
    fail "Copyset $id has no leader."
  fi
  copysets+=("$id")
  urls+=("http://\${leader%:*}/raft_stat/$id")
done
((\${#copysets[@]} > 0)) || exit 0

read_status leaders "\${urls[@]}"
# Read again, so that what was written since the first reading does not count as a gap.
read_status own "http://$address/raft_stat"
for id in "\${copysets[@]}"; do
  [[ \${leaders[$id.state]:-} == LEADER ]] || fail "Copyset $id is changing its leader."
  [[ \${own[$id.snapshot_status]:-} != *LOADING ]] || fail "Copyset $id is installing a snapshot."
  gap=$((\${leaders[$id.last_committed_index]} - \${own[$id.known_applied_index]}))
  ((gap <= margin)) || fail "Copyset $id is $gap log entries behind its leader."
done
`;
