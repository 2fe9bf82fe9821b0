import socket
import sys


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except (OSError, OverflowError) as error:
        sys.exit(f"waybill: can't listen on port {port}: {error}. Choose another with --port.")
