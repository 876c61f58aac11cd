# shellcheck shell=bash
# Lets simulated_agents serve each switch of cabling.csv by gNMI. Source it after harness.sh.

# The switches take the platforms in turn, on ports below those that the kernel hands out.
add_gnmi_access() {  # PLATFORM...
  local name n=0 first=$((20000 + $$ % 50 * 200)) platforms=("$@")
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=switch \
    -addext subjectAltName=IP:127.0.0.1 -keyout switch.key -out switch.pem 2>/dev/null
  echo "{username: reader, password: right-password}" >login.yaml
  echo "switch_access:" >>fabric.yaml
  while read -r name; do
    echo "  - {switches: $name, protocol: gnmi, platform: ${platforms[n % $#]}, ca: switch.pem,"
    echo "     address: '127.0.0.1:$((first + n))', credentials: login.yaml}"
    n=$((n + 1))
  done < <(grep -oE '\b(leaf|spine)[0-9]+' cabling.csv | sort -u) >>fabric.yaml
}
