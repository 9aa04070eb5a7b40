#!/bin/bash
cp /solution/server.py .
nohup python3 server.py > server.log 2>&1 &
for _ in $(seq 200); do
  (: < /dev/tcp/127.0.0.1/8420) 2> /dev/null && exit
  sleep 0.05
done
exit 1
