"""The template tags that fill this app's parts of the topics' pages."""

from typing import Any

from django import template

from evalsite.assistant.models import Thread, flows_with_operator
from evalsite.inbox.filters import ConversationFilter
from evalsite.insights.models import Topic
from evalsite.topic_fixes.actions import TOOLS, thread_about
from evalsite.topic_fixes.failures import TopicFailures
from evalsite.topic_fixes.models import TopicFix
from evalsite.topic_fixes.panels import causes_context, fix_context

register = template.Library()


@register.inclusion_tag("topic_fixes/causes.html", takes_context=True)
def why_it_fails(context: template.Context, topic: Topic, only: ConversationFilter) -> dict[str, Any]:
    return causes_context(TopicFailures(topic, only)) | {"can_edit": context["can_edit"]}


@register.inclusion_tag("topic_fixes/before_after.html", takes_context=True)
def before_after(context: template.Context, topic: Topic) -> dict[str, Any]:
    return fix_context(topic) | {"can_edit": context["can_edit"]}


@register.simple_tag(takes_context=True)
def topic_tools(context: template.Context) -> list[tuple[str, Any]]:
    """The buttons that this editor gets. They are looked up once for all of a table's rows."""
    request, flow = context["request"], context["flow"]
    if not hasattr(request, "topic_tools"):
        may_use = flows_with_operator(request.user).filter(pk=flow.pk).exists()
        offered = [it for it in TOOLS.items() if it[0] != "fix_topic" or not flow.draft.config.external]
        request.topic_tools = offered if may_use else []
    return list(request.topic_tools)


@register.simple_tag(takes_context=True)
def topic_thread(context: template.Context, topic: Topic) -> Thread | None:
    return thread_about(context["request"].user, topic)


@register.simple_tag(takes_context=True)
def has_live_fix(context: template.Context, topic: Topic) -> bool:
    """The fixes are looked up once for all of a flow's rows."""
    fixed = vars(context["request"]).setdefault("fixed_topics", {})
    if topic.flow_id not in fixed:
        live = TopicFix.objects.filter(flow=topic.flow_id).exclude(day=None, agent_version="")
        fixed[topic.flow_id] = set(live.values_list("topic", flat=True))
    return topic.pk in fixed[topic.flow_id]
