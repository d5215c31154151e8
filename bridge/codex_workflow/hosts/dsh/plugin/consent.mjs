// Puts the bridge's question to the user, when a tool call needs a person's decision.
//
// It uses dsh's user questions, which only a person answers. An approval would not do: a policy or a model
// can grant those.

import { listItem } from './markdown.mjs'
import { fromUser } from './messages.mjs'

const YES = 'Yes, do this'

// In this revision of MCP, the bridge's question comes back as the call's result. So we know which call, and which
// agent, it belongs to.
const declaring = (capabilities) => ({
  'io.modelcontextprotocol/protocolVersion': '2026-07-28',
  'io.modelcontextprotocol/clientCapabilities': capabilities,
})

/**
 * Calls a tool, and asks the user if the bridge wants that. If dsh cannot ask, the call is repeated without the
 * capability, and its result then names the command that a person can run.
 */
export async function callTool(ctx, bridge, call, { agent, signal }) {
  const send = (capabilities, more) =>
    bridge.call('tools/call', { ...call, ...more, _meta: declaring(capabilities) }, signal)
  let result = await send({ elicitation: {} })
  while (result.resultType === 'input_required') {
    const [[key, { params }]] = Object.entries(result.inputRequests)
    const response = await ask(ctx, params.message, agent, signal)
    if (!response) return send({})
    result = await send({ elicitation: {} }, { requestState: result.requestState, inputResponses: { [key]: response } })
  }
  return result
}

async function ask(ctx, message, agent, signal) {
  const [question, ...lines] = message.split('\n')
  const detail = lines.map(listItem).join('')
  const options = [{ label: 'No' }, { label: YES }]
  try {
    const questions = [{ id: 'decision', header: 'Codex review', question, detail, options }]
    const [{ selected, custom }] = (await ctx.get('userQuestions').ask({ questions, agent, signal })).answers
    if (custom) agent.inject(fromUser(custom)) // typed words are not a yes, but the agent should get them
    const isYes = selected.length === 1 && selected[0] === YES && !custom
    return isYes ? { action: 'accept', content: { confirm: true } } : { action: 'decline' }
  } catch (error) {
    return error.code === 'ASK_CANCELLED' ? { action: 'cancel' } : undefined
  }
}
