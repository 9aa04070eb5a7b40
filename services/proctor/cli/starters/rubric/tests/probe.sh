# Runs beside the program. Its last line says what it observed: true, false, or null for the judge.
holds=false
[ "$(echo 3 4 -2 | timeout 20 python3 ./*.py)" != 5 ] || holds=true
echo "{\"adds\": {\"holds\": $holds, \"detail\": \"it was given 3 4 -2\"}}"
