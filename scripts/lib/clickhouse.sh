# shellcheck shell=bash
# Two ClickHouse shards on loopback, with or without replicas, for scripts/clickhouse and the tests.

# Prints the server's path. Debian keeps it outside an ordinary user's PATH.
find_clickhouse() {
  PATH=$PATH:/usr/sbin command -v clickhouse-server
}

# Prints the class path of Debian's ZooKeeper, if that and Java are installed.
find_zookeeper() {
  local jars=/usr/share/java
  command -v java >/dev/null && [[ -e $jars/zookeeper.jar ]] &&
    echo "$jars/zookeeper.jar:$jars/slf4j-simple.jar"
}

# install_chdb DIR prints the path of chDB's library, which is a current ClickHouse of 570 MB.
install_chdb() {
  local package=@chdb/lib-linux-x64-gnu
  if [[ $(uname -m) == aarch64 ]]; then package=@chdb/lib-linux-arm64-gnu; fi
  npm install --prefix "$1" --ignore-scripts --no-audit --no-fund --no-package-lock --save-exact \
    "$package@26.7.3-stable.1" >&2 && realpath -e "$1/node_modules/$package/libchdb.so"
}

# free_ports LOWEST BLOCKS prints the first of 20 free ports. They should lie below those that the
# kernel gives to outgoing connections.
free_ports() {
  local block first port taken
  taken=$(cat /proc/net/tcp /proc/net/tcp6 2>/dev/null) || true
  # Set-ups that start together have process ids that are close, and so get different blocks.
  for ((block = $$; block < $$ + $2; block++)); do
    first=$(($1 + block % $2 * 20))
    for ((port = first; port < first + 20; port++)); do
      if [[ $taken == *$(printf ':%04X ' "$port")* ]]; then continue 2; fi
    done
    echo "$first"
    return
  done
  return 1
}

# documented_grants USER prints the manual's grants for that user, so that they are what is tested.
documented_grants() {
  echo "<grants>"
  sed -n "s|^\(GRANT .*\) TO \(.*, \)\?$1\(, .*\)\?;\$|<query>\1</query>|p" \
    "$(dirname "${BASH_SOURCE[0]}")/../../man/man7/tessera-clickhouse.7"
  echo "</grants>"
}

# write_clickhouse_users DIR PASSWORD. Release 18.16 knows no grants, and ignores them.
write_clickhouse_users() {
  local access="<password>$2</password><networks><ip>127.0.0.1</ip></networks><quota>default</quota>"
  cat >"$1/users.xml" <<END
<yandex>
  <profiles>
    <default/>
    <reader><readonly>1</readonly></reader>
  </profiles>
  <users>
    <admin>$access<profile>default</profile></admin>
    <tessera>$access<profile>default</profile>$(documented_grants tessera)</tessera>
    <reader>$access<profile>reader</profile>$(documented_grants reader)</reader>
  </users>
  <quotas><default/></quotas>
</yandex>
END
  printf 'user = admin\npassword = %s\n' "$2" >"$1/admin-credentials"
  printf 'user = tessera\npassword = %s\n' "$2" >"$1/credentials"
  printf 'user = reader\npassword = %s\n' "$2" >"$1/reader-credentials"
}

# write_zookeeper DIR PORT
write_zookeeper() {
  mkdir -p "$1/zookeeper"
  printf '%s\n' "dataDir=$1/zookeeper" clientPortAddress=127.0.0.1 "clientPort=$2" tickTime=500 \
    admin.enableServer=false forceSync=no preAllocSize=1024 >"$1/zookeeper/zoo.cfg"
  echo "127.0.0.1:$2" >"$1/zookeeper/address"
}

# replica_settings SHARD NUMBER PORT ZOOKEEPER_PORT
replica_settings() {
  cat <<END
  <interserver_http_host>127.0.0.1</interserver_http_host>
  <interserver_http_port>$(($3 + 3))</interserver_http_port>
  <macros><shard>s$1</shard><replica>r$2</replica></macros>
  <zookeeper>
    <node><host>127.0.0.1</host><port>$4</port></node>
    <session_timeout_ms>5000</session_timeout_ms>
  </zookeeper>
END
}

# write_clickhouse_server DIR NUMBER PORT SETTINGS
write_clickhouse_server() {
  local folder=$1/server$2
  mkdir -p "$folder"
  echo "http://127.0.0.1:$(($3 + 1))" >"$folder/url"
  echo "https://127.0.0.1:$(($3 + 2))" >"$folder/secure-url"
  cat >"$folder/config.xml" <<END
<yandex>
  <logger><level>warning</level><log>$folder/log</log></logger>
  <listen_host>127.0.0.1</listen_host>
  <tcp_port>$3</tcp_port>
  <http_port>$(($3 + 1))</http_port>
  <https_port>$(($3 + 2))</https_port>
  <openSSL><server>
    <certificateFile>$1/certificate.pem</certificateFile>
    <privateKeyFile>$1/key.pem</privateKeyFile>
    <verificationMode>none</verificationMode>
  </server></openSSL>
  <path>$folder/data/</path>
  <tmp_path>$folder/data/tmp/</tmp_path>
  <users_config>$1/users.xml</users_config>
  <default_profile>default</default_profile>
  <access_control_improvements>
    <select_from_system_db_requires_grant>true</select_from_system_db_requires_grant>
  </access_control_improvements>
  <mark_cache_size>268435456</mark_cache_size>
$4
</yandex>
END
}

# configure_clickhouse DIR [SERVERS [FIRST_PORT]]. DIR is absolute. The cluster is named "site". It has
# 2 servers, or 4, of which 3 and 4 are replicas of 1 and 2. Writes, for its owner:
#   credentials, reader-credentials   of a store's user, and of one who may only read
#   admin-credentials                 of one who may do anything
#   certificate.pem                   what the servers show over HTTPS
#   serverN/config.xml                for clickhouse-server --config-file
#   serverN/url, serverN/secure-url
#   zookeeper/zoo.cfg, address        with replicas
configure_clickhouse() (
  set -e
  umask 077
  count=${2:-2}
  password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  first=${3:-$(free_ports 19000 50)}
  cluster=
  for shard in 1 2; do
    cluster+="<shard><internal_replication>true</internal_replication>"
    for ((number = shard; number <= count; number += 2)); do
      cluster+="<replica><host>127.0.0.1</host><port>$((first + 4 * number))</port>"
      cluster+="<user>tessera</user><password>$password</password></replica>"
    done
    cluster+="</shard>"
  done
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 30 \
    -subj /CN=tessera-trial -addext subjectAltName=IP:127.0.0.1 \
    -keyout "$1/key.pem" -out "$1/certificate.pem" 2>"$1/openssl.log"
  write_clickhouse_users "$1" "$password"
  if ((count > 2)); then write_zookeeper "$1" "$first"; fi
  for ((number = 1; number <= count; number++)); do
    port=$((first + 4 * number))
    settings="  <remote_servers><site>$cluster</site></remote_servers>"
    if ((count > 2)); then
      settings+=$'\n'$(replica_settings $((2 - number % 2)) "$number" "$port" "$first")
    fi
    write_clickhouse_server "$1" "$number" "$port" "$settings"
  done
)
