# $RUN runs a command in the program's sandbox, and $SOURCE holds a copy of its files to read.
# The last line says what it observed: true, false, or null for the judge.
holds=false
[ "$(echo 3 4 -2 | $RUN --timeout 20 sh -c 'python3 ./*.py' 2>/dev/null)" != 5 ] || holds=true
echo "{\"adds\": {\"holds\": $holds, \"detail\": \"it was given 3 4 -2\"}}"
