from django import template

from ...policy import robots_meta

register = template.Library()
register.simple_tag(robots_meta)
