"""Puts titanic-manager into a DigitalPy application. The two .ini files beside this one name these classes."""

import multiprocessing
import pickle

import zmq
from digitalpy.core.zmanager.impl.default_routing_worker import DefaultRoutingWorker


class IdleIntegrationManager:
    """An application always starts an Integration Manager. This one leaves its ports to titanic-manager."""

    def __init__(self):
        self.running = multiprocessing.Event()

    def start(self):
        pass


class TitanicWorker(DefaultRoutingWorker):
    """Goes on listening after an exception, and acknowledges work that has no result."""

    def initiate_sockets(self):
        super().initiate_sockets()
        # Tells titanic-manager that it is safe to retry a message that has failed here.
        self.sub_sock.subscribe(b"TITANIC_MANAGER~SURVIVES_EXCEPTIONS")

    def _subject_listener(self):
        while self.running.is_set():
            try:
                self._serve(self.receive_request())
            except zmq.Again:
                pass
            except Exception:
                # With no acknowledgement the message comes again, until it is a dead letter.
                self.logger.exception("the request failed")

    def _serve(self, request):
        flow, request_id = request.action_key.config, request.get_id()
        response = self.process_request(request)
        pusher = self.integration_manager_pusher
        if response.action_key is None:
            pusher.pusher_socket.send(f"{flow}~~~~received~{request_id}~".encode() + pickle.dumps({}))
        else:
            # A result is its own acknowledgement, and is stored in the same commit.
            pusher.push_container(response)
