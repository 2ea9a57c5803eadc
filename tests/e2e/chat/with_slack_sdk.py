"""Does with Slack's own SDK what Baton does: takes one event, answers it, and uploads a file."""

import sys
import threading

from slack_sdk import WebClient
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse

root, bot_token, app_token = sys.argv[1:]
web = WebClient(token=bot_token, base_url=f"{root}/api/")
done = threading.Event()


def answer(client, request):
    event = request.payload["event"]
    client.send_socket_mode_response(SocketModeResponse(envelope_id=request.envelope_id))
    web.chat_postMessage(channel=event["channel"], markdown_text=f"Heard: {event['text']}", thread_ts=event["ts"])
    web.files_upload_v2(channel=event["channel"], content=b"bytes", filename="a.txt")
    done.set()


socket = SocketModeClient(app_token=app_token, web_client=web)
socket.socket_mode_request_listeners.append(answer)
socket.connect()
assert done.wait(30)
socket.close()
