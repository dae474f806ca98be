"""Stores an object on the loopback S3 server. Clients would refuse or tidy some of the keys."""

import hashlib
import hmac
import http.client
import time
import urllib.parse


def put(port, access_key, secret_key, path, body):
    """`path` is the bucket, a slash and the key. The request has a version 4 signature."""
    target = "/" + urllib.parse.quote(path)
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    digest = hashlib.sha256(body).hexdigest()
    headers = {
        "host": f"127.0.0.1:{port}",
        "x-amz-content-sha256": digest,
        "x-amz-date": now,
    }
    names = ";".join(headers)
    lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
    request = f"PUT\n{target}\n\n{lines}\n{names}\n{digest}"
    scope = f"{now[:8]}/us-east-1/s3/aws4_request"
    text = f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{hashlib.sha256(request.encode()).hexdigest()}"

    signature = f"AWS4{secret_key}".encode()
    for part in [*scope.split("/"), text]:
        signature = hmac.digest(signature, part.encode(), "sha256")
    headers["authorization"] = (
        f"AWS4-HMAC-SHA256 Credential={access_key}/{scope}, "
        f"SignedHeaders={names}, Signature={signature.hex()}"
    )

    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request("PUT", target, body, headers)
    response = connection.getresponse()
    answer = response.read()
    connection.close()
    if response.status != 200:
        raise RuntimeError(f"{path!r} was not stored: {answer!r}")
