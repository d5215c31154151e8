// Stands in for dsh's web page: it makes the page's calls for a test, and reports what the page would show.

import { randomUUID } from 'node:crypto'
import { connect } from 'node:net'
import { createInterface } from 'node:readline'

export const inject = ['agents', 'commands', 'subagents']

export function apply(ctx, { port }) {
  const socket = connect(port, '127.0.0.1').on('error', () => {})
  const show = (message) => socket.write(`${JSON.stringify(message)}\n`)
  const { signal } = new AbortController()
  let choice, steps

  ctx.on('user-questions/request', async ({ questions: [question] }) => {
    choice = Promise.withResolvers()
    show({ question })
    return { answers: [{ id: question.id, selected: [await choice.promise] }] }
  })
  ctx.on('session/event', ({ id, header }, { type, data }) => {
    if (header.origin === 'subagent') {
      if (type === 'request/context') show({ child: id, model: data.model })
      if (type === 'assistant/message') show({ said: [id, data.message.content[0].text] })
    } else if (type === 'turn/start') steps = 0
    else if (type === 'step/start') steps++
    else if (type === 'turn/end') show({ mainTurn: { steps } })
  })
  createInterface(socket)
    .on('error', () => {})
    .on('line', async (line) => {
      const { session, command, choose, write, child, whenIdle } = JSON.parse(line)
      const agent = ctx.agents.get(session)
      if (command) await ctx.commands.execute(agent, command, [], signal)
      if (command === '/compact') show({ commanded: true })
      if (choose) choice.resolve(choose)
      if (whenIdle) {
        await ctx.subagents.waitForChildren(agent)
        await agent.whenIdle()
        show({ idle: true })
      }
      if (write) {
        const address = { parentSessionId: session, childSessionId: child, mode: 'continuable', delivery: 'queue' }
        const content = [{ type: 'text', text: write }]
        await ctx.subagents.prompt({ ...address, requestId: randomUUID(), content }, signal)
      }
    })
}
