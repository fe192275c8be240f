from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse
from starlette.routing import Route

from robots_middleware import add_tags, noindex
from robots_middleware.starlette import RobotsMiddleware

from . import blog


def home(request):
    return HTMLResponse(blog.home())


def post(request):
    found = blog.find(request.path_params["slug"])
    if found is None:
        raise HTTPException(404)
    if found.draft:
        add_tags("noindex")
    return HTMLResponse(blog.page(found.title))


@noindex
def account(request):
    return HTMLResponse(blog.page("Your account"))


def search(request):
    return HTMLResponse(blog.search(request.query_params.get("q", ""), request.query_params.get("page", "1")))


app = Starlette(
    routes=[Route("/", home), Route("/posts/{slug}", post), Route("/account/", account), Route("/search", search)]
)
app.add_middleware(RobotsMiddleware, policy=blog.make_policy())
