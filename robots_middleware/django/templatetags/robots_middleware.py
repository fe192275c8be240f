from django import template

from ..._engine.current import robots_meta

register = template.Library()
register.simple_tag(robots_meta)
