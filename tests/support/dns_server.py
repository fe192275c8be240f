"""A DNS server on loopback that answers from a table."""

import socketserver
import threading
from contextlib import contextmanager
from ipaddress import ip_address

import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset

SILENT, BROKEN = "silent", "broken"


@contextmanager
def dns_server(reverse, forward):
    """`reverse` maps an address to a name, SILENT or BROKEN; `forward` maps a name to an address."""
    pointers = {f"{ip_address(address).reverse_pointer}.": name for address, name in reverse.items()}

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            query = dns.message.from_wire(self.request[0])
            name, kind = str(query.question[0].name), dns.rdatatype.to_text(query.question[0].rdtype)
            server.seen.append(name)
            answer = pointers.get(name) if kind == "PTR" else forward.get(name.rstrip("."))
            if answer == SILENT:
                return
            response = dns.message.make_response(query)
            if answer in (None, BROKEN):
                response.set_rcode(dns.rcode.SERVFAIL if answer else dns.rcode.NXDOMAIN)
            else:
                response.answer.append(dns.rrset.from_text(name, 60, "IN", kind, answer + "." * (kind == "PTR")))
            self.request[1].sendto(response.to_wire(), self.client_address)

    with socketserver.UDPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.address = [], f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
