#!/bin/bash
# Runs the command that an agent hands over. If it is one of Beacon's hooks, its call is recorded in the folder beside
# this script: what it was given, what it printed, how it ended, and when. With a second argument, any command is.
calls=${0%/*}/calls
while IFS= read -rd '' hook; do
    [ "$hook" != "$1" ] || break
done < "${0%/*}/commands"
[ -n "$hook${2-}" ] || exec bash -c "$1"

call=$calls/${EPOCHREALTIME/,/.}-$$
cat > "$call.input"
printf %s "$1" > "$call.command"
# One hang is enough to know, and a session has many calls.
limit=10
[ ! -e "$calls/hung" ] || limit=1

started=$EPOCHREALTIME
output=$(timeout -k 1 $limit /bin/sh -c "$1" < "$call.input" 2> "$call.stderr")
code=$?
echo "$code $started $EPOCHREALTIME" > "$call.end"
printf %s "$output" > "$call.stdout"
[ $code != 124 ] || : > "$calls/hung"

printf %s "$output"
[ ! -s "$call.stderr" ] || cat "$call.stderr" >&2
exit $code
