#!/usr/bin/env bash
# Records the bundled programs again. It needs Debian's valgrind, gcc, g++, ffmpeg, memcached,
# netcat-openbsd, redis-server, rocksdb-tools, sqlite3 and xz-utils. Each window lies past its program's set-up.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

record() {
  local name=$1 skip=$2 limit=$3
  shift 3
  waylab trace record --skip "$skip" --limit "$limit" --small --force \
    --out "$checkout/scenarios/bundled/program-$name.wlt" -- "$@"
}

when_open() { timeout 60 sh -c "until [ -S $1 ]; do sleep 0.2; done"; }

ffmpeg_() {
  record ffmpeg 900M 30M ffmpeg -nostdin -loglevel error -f lavfi -i testsrc2=size=1280x720 \
    -threads 1 -filter_threads 1 -c:v libx264 -preset veryfast -tune zerolatency -f null -
}

gcc_() {
  echo '#include <bits/stdc++.h>' | g++ -E -x c++ - >all.ii
  record gcc 600M 20M "$(g++ -print-prog-name=cc1plus)" -quiet -fpreprocessed all.ii -o all.s
}

memcached_() {
  {
    seq -f $'set k%.0f 0 0 100 noreply\r\n'"$(printf '%0100d' 0)"$'\r' 200000
    shuf -r -n 1000000 -i 1-200000 | sed 's/.*/get k&\r/'
  } >requests.txt
  (when_open memcached.sock && nc -NU memcached.sock <requests.txt) >/dev/null 2>&1 &
  ulimit -n 1036  # Valgrind keeps 12, and lets memcached set its limit only to the rest
  record memcached 700M 20M memcached -u "$(id -un)" -t 1 -c 1024 -m 256 -s "$PWD/memcached.sock"
}

python_() {
  record python mark 30M python3 "$checkout/validation/programs/scripts.py" interpreter 33554432 1000000
}

redis_() {
  (when_open redis.sock && redis-cli -s redis.sock debug populate 200000 key 100 &&
    redis-cli -s redis.sock eval \
      'for i = 1, 1e6 do redis.call("get", "key:" .. math.random(200000)) end' 0) >/dev/null 2>&1 &
  record redis 600M 30M redis-server --port 0 --unixsocket redis.sock --save "" \
    --enable-debug-command local --loglevel warning
}

rocksdb_() {
  db_bench --db=rocks --benchmarks=fillseq,compact --num=200000 --compression_type=none &>/dev/null
  record rocksdb 500M 30M db_bench --db=rocks --use_existing_db --benchmarks=readrandom \
    --num=200000 --reads=10000000 --cache_size=67108864 --compression_type=none
}

sqlite_() {
  local numbers='WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT'
  record sqlite 800M 40M sqlite3 :memory: "CREATE TABLE t(id INTEGER PRIMARY KEY, v TEXT);
    INSERT INTO t $numbers 100000) SELECT i, hex(randomblob(50)) FROM n;
    $numbers 10000000) SELECT sum(length(v)) FROM n CROSS JOIN t ON id = i * 7919 % 100000"
}

xz_() {
  seq 3000000 | shuf --random-source=<(yes) >numbers.txt
  record xz 1000M 30M xz -4 -T1 -k -f numbers.txt
}

for name in ${@:-ffmpeg gcc memcached python redis rocksdb sqlite xz}; do ("${name}_"); done
