# shellcheck shell=sh
# Runs one command for the ToolHub server, and ends all that it started when stdin closes.
# sshd closes stdin when the client leaves and when this shell exits.

# Sends a report in the form that session.rs reads.
hub_report() {
    printf '\377%s%s%11d' "$hub_id" "$1" "$2"
}

# Lists the processes made since this shell, if that is certain: Linux gives out ids in rising
# order, and cannot go all the way round within a second. It saves reading every environment.
hub_list_recent() {
    read -r hub_now _ </proc/uptime && [ "${hub_now%.*}" = "${hub_began%.*}" ] &&
        read -r hub_pid _ </proc/self/stat && read -r _ _ _ _ hub_last </proc/loadavg &&
        [ "$hub_last" -gt "$hub_pid" ] || return
    hub_files=
    while [ "$hub_pid" -lt "$hub_last" ]; do
        hub_pid=$((hub_pid + 1))
        [ "$hub_pid" = "$hub_watcher" ] || [ ! -e "/proc/$hub_pid" ] ||
            hub_files="$hub_files /proc/$hub_pid/environ"
    done
    read -r _ _ _ _ hub_pid </proc/loadavg && [ "$hub_pid" = "$hub_last" ]
}

# On Linux, lists the environment files of the processes that carry the marker.
hub_list_marked() {
    hub_list_recent || hub_files='/proc/[0-9]*/environ'
    # shellcheck disable=SC2086 # The list is to be split and expanded.
    [ -z "$hub_files" ] || hub_files=$(grep -lsF "$hub_marker" $hub_files)
}

# Signals the command's processes: this shell's group, and on Linux those that left the group but
# still carry the marker. A server that gave this shell no group of its own has no group -$$.
hub_signal() {
    hub_list_marked
    for hub_file in $hub_files; do
        hub_file=${hub_file#/proc/}
        kill -s "$1" "${hub_file%/environ}"
    done
    kill -s "$1" -- "-$$"
}

hub_watch() {
    read -r _
    if kill -s 0 "$$"; then
        hub_signal TERM
        sleep 1
    fi
    hub_signal KILL
}

# Takes the marker's name, the session's id, the directory, the program, its PATH, the report for
# a program that is missing, a UTF-8 locale, and the words.
hub_run() {
    hub_id=$2 hub_marker=$1=$2
    cd -P "$3" 2>/dev/null || { hub_report D 0; exit; }
    PATH=$5 command -v -- "$4" >/dev/null 2>&1 || { hub_report "$6" 0; exit; }
    export LANG="${LANG:-$7}"
    unset BASH_ENV
    shift 7
    exec 3<&0 </dev/null
    # The watcher outlasts its own TERM. This shell outlasts a command that signals its group, and
    # catches where the watcher ignores, so that the command starts with the default actions.
    trap '' HUP INT TERM
    hub_watcher=
    { read -r hub_began _ </proc/uptime; } 2>/dev/null
    hub_watch <&3 >/dev/null 2>&1 &
    hub_watcher=$!
    trap : HUP INT TERM
    hub_report S 0
    (export "${hub_marker?}"; exec "$@" 3<&-)
    hub_code=$?
    hub_list_marked 2>/dev/null
    # shellcheck disable=SC2086 # Counts the files.
    set -- $hub_files
    hub_report L "$#"
    hub_report X "$hub_code"
    exit 0
}
