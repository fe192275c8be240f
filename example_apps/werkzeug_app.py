from werkzeug.exceptions import NotFound
from werkzeug.routing import Map, Rule
from werkzeug.wrappers import Request, Response

from robots_middleware import add_tags, noindex
from robots_middleware.wsgi import RobotsMiddleware

from . import blog


def post(slug):
    found = blog.find(slug)
    if found is None:
        raise NotFound
    if found.draft:
        add_tags("noindex")
    return blog.page(found.title)


@noindex
def account():
    return blog.page("Your account")


views = {"/": blog.home, "/posts/<slug>": post, "/account/": account, "/search": blog.search}
urls = Map([Rule(path, endpoint=view) for path, view in views.items()])


@Request.application
def site(request):
    view, arguments = urls.bind_to_environ(request.environ).match()
    if view is blog.search:
        arguments = {"words": request.args.get("q", ""), "number": request.args.get("page", "1")}
    return Response(view(**arguments), mimetype="text/html")


app = RobotsMiddleware(site, blog.make_policy())
