# shellcheck shell=bash
# Two ClickHouse shards on loopback, for scripts/clickhouse and for the tests.

# Prints the server's path. Debian keeps it outside an ordinary user's PATH.
find_clickhouse() {
  PATH=$PATH:/usr/sbin command -v clickhouse-server
}

# Prints the first of six free ports, below those that the kernel gives to outgoing connections.
free_ports() {
  local block first port
  # Set-ups that start together have process ids that are close, and so get different blocks.
  for ((block = $$; block < $$ + 2000; block++)); do
    first=$((20000 + block % 2000 * 6))
    for ((port = first; port < first + 6; port++)); do
      if grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp /proc/net/tcp6; then continue 2; fi
    done
    echo "$first"
    return
  done
  return 1
}

# write_clickhouse_users DIR PASSWORD
write_clickhouse_users() {
  local access="<password>$2</password><networks><ip>127.0.0.1</ip></networks><quota>default</quota>"
  cat >"$1/users.xml" <<END
<yandex>
  <profiles>
    <default/>
    <reader><readonly>1</readonly></reader>
  </profiles>
  <users>
    <default>$access<profile>default</profile></default>
    <reader>$access<profile>reader</profile></reader>
  </users>
  <quotas><default/></quotas>
</yandex>
END
  printf 'user = default\npassword = %s\n' "$2" >"$1/credentials"
  printf 'user = reader\npassword = %s\n' "$2" >"$1/reader-credentials"
}

# write_clickhouse_shard DIR NUMBER FIRST_PORT CLUSTER_XML
write_clickhouse_shard() {
  local folder=$1/shard$2 port=$(($3 + 3 * ($2 - 1)))
  mkdir -p "$folder"
  echo "http://127.0.0.1:$((port + 1))" >"$folder/url"
  echo "https://127.0.0.1:$((port + 2))" >"$folder/secure-url"
  cat >"$folder/config.xml" <<END
<yandex>
  <logger><level>warning</level><log>$folder/log</log></logger>
  <listen_host>127.0.0.1</listen_host>
  <tcp_port>$port</tcp_port>
  <http_port>$((port + 1))</http_port>
  <https_port>$((port + 2))</https_port>
  <openSSL><server>
    <certificateFile>$1/certificate.pem</certificateFile>
    <privateKeyFile>$1/key.pem</privateKeyFile>
    <verificationMode>none</verificationMode>
  </server></openSSL>
  <path>$folder/data/</path>
  <tmp_path>$folder/data/tmp/</tmp_path>
  <users_config>$1/users.xml</users_config>
  <default_profile>default</default_profile>
  <mark_cache_size>268435456</mark_cache_size>
  <remote_servers><site>$4</site></remote_servers>
</yandex>
END
}

# configure_clickhouse DIR, which is absolute. The cluster is named "site". Writes, for its owner:
#   credentials, reader-credentials   of a user who may do anything, and of one who may only read
#   certificate.pem                   what both shards show over HTTPS
#   shardN/config.xml                 for clickhouse-server --config-file
#   shardN/url, shardN/secure-url
configure_clickhouse() (
  set -e
  umask 077
  password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  first=$(free_ports)
  cluster=
  for port in "$first" $((first + 3)); do
    cluster+="<shard><replica><host>127.0.0.1</host><port>$port</port>"
    cluster+="<user>default</user><password>$password</password></replica></shard>"
  done
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 30 \
    -subj /CN=tessera-trial -addext subjectAltName=IP:127.0.0.1 \
    -keyout "$1/key.pem" -out "$1/certificate.pem" 2>"$1/openssl.log"
  write_clickhouse_users "$1" "$password"
  for shard in 1 2; do write_clickhouse_shard "$1" "$shard" "$first" "$cluster"; done
)
