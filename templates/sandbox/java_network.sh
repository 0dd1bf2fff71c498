# shellcheck shell=sh
# Java reads neither the proxy nor the certificate authorities from the variables that other programs do. This file tells it both,
# and leaves the proxy's address in `proxy_host` and `proxy_port`.

proxy=${HTTPS_PROXY-}
proxy=${proxy#*://}
proxy=${proxy%/}
proxy_host=${proxy%:*}
proxy_port=${proxy##*:}
options=
if [ -n "$proxy" ]; then
  for protocol in http https; do
    options="$options -D$protocol.proxyHost=$proxy_host -D$protocol.proxyPort=$proxy_port"
  done
fi

if [ -s "${SSL_CERT_FILE-}" ]; then
  authorities=$(mktemp -d)/authorities.p12
  # Java before version 11 cannot run a source file, and keeps its own authorities.
  if java ~/.forgecrew/TrustStore.java "$SSL_CERT_FILE" "$authorities" 2>/dev/null; then
    options="$options -Djavax.net.ssl.trustStore=$authorities -Djavax.net.ssl.trustStorePassword=changeit"
  fi
fi
export JAVA_TOOL_OPTIONS="${JAVA_TOOL_OPTIONS-}$options"
